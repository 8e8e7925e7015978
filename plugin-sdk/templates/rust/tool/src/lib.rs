//! A plugin with one tool. The model sees each tool's doc comment and argument types.

use pooka_plugin_sdk::{manifest, plugin, tool};

// Ask for capabilities here, as in `manifest!().http("https://example.com").key_value()`.
plugin! { manifest: manifest!(), tools: [greet] }

/// Greets someone by name.
#[tool(read_only, name = "{{ident}}_greet")]
fn greet(
    /// Who to greet.
    name: &str,
) -> String {
    format!("Hello, {name}!")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_greeting_holds_the_name() {
        assert!(greet("世界").contains("世界"));
    }
}
