//! The host's services, other than HTTP and files.

#[cfg(target_family = "wasm")]
use crate::bindings::base::pooka::plugin as imports;
#[cfg(not(target_family = "wasm"))]
use crate::testing::imports;

pub use crate::bindings::base::pooka::plugin::log::Level;

/// Writes a line to the plugin's log. `println!` and `eprintln!` go there too.
pub fn log(level: Level, message: &str) {
    imports::log::write(level, message);
}

/// Tells the user how a long call is going. `fraction` runs from 0 to 1.
pub fn progress(message: &str, fraction: Option<f32>) {
    imports::progress::report(message, fraction);
}

/// A setting that the manifest declares: its configured value, or else its default.
pub fn setting(name: &str) -> Option<String> {
    imports::settings::get(name)
}

/// Small values that outlive a call.
pub mod key_value {
    use super::imports;
    use crate::Result;

    pub use crate::bindings::base::pooka::plugin::key_value::Scope;

    pub fn get(scope: Scope, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(imports::key_value::get(scope, key)?)
    }

    pub fn set(scope: Scope, key: &str, value: &[u8]) -> Result<()> {
        Ok(imports::key_value::set(scope, key, value)?)
    }

    pub fn delete(scope: Scope, key: &str) -> Result<()> {
        Ok(imports::key_value::delete(scope, key)?)
    }

    /// The keys that start with `prefix`, in ascending order.
    pub fn keys(scope: Scope, prefix: &str) -> Result<Vec<String>> {
        Ok(imports::key_value::keys(scope, prefix)?)
    }
}
