//! A hash that is the same in every build, so it may be stored. It is FNV-1a: no guard against
//! forgery, only against accidents.

#[derive(Debug, Clone, Copy)]
pub struct Fingerprint(u64);

impl Default for Fingerprint {
    fn default() -> Self {
        Self(0xcbf2_9ce4_8422_2325)
    }
}

impl Fingerprint {
    pub fn update(&mut self, text: &str) {
        for byte in text.bytes() {
            self.0 = (self.0 ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
        }
    }

    pub fn hex(self) -> String {
        format!("{:016x}", self.0)
    }
}

/// Replaces a call id that the provider would refuse. The same id always gives the same
/// substitute, so a call and its result stay paired.
pub fn substitute_call_id(id: &str, max_length: usize) -> String {
    let mut fingerprint = Fingerprint::default();
    fingerprint.update(id);
    let substitute = format!("call_{}", fingerprint.hex());
    // A short limit costs the prefix first.
    substitute[substitute.len().saturating_sub(max_length)..].into()
}
