//! Server-sent events, as model servers really send them.
//!
//! Bytes may be split anywhere; only whole lines are decoded. Beyond the standard, an `error:`
//! line is an event named `error`, and an event that the stream ends on is still delivered.

/// A line or event may be this large; one image in a reply can take several MiB.
pub const MAX_EVENT_BYTES: usize = 16 << 20;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Event {
    /// Empty when the event has no name.
    pub name: String,
    pub data: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct EventTooLarge;

impl std::fmt::Display for EventTooLarge {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "a streamed event is larger than {} MiB", MAX_EVENT_BYTES >> 20)
    }
}

impl std::error::Error for EventTooLarge {}

#[derive(Debug, Default)]
pub struct Parser {
    line: Vec<u8>,
    after_carriage_return: bool,
    name: String,
    data: Option<String>,
}

impl Parser {
    /// The events that these bytes complete.
    pub fn feed(&mut self, mut bytes: &[u8]) -> Result<Vec<Event>, EventTooLarge> {
        let mut events = Vec::new();
        while let Some(&first) = bytes.first() {
            if std::mem::take(&mut self.after_carriage_return) && first == b'\n' {
                bytes = &bytes[1..];
                continue;
            }
            let end = bytes.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            self.line.extend_from_slice(&bytes[..end.unwrap_or(bytes.len())]);
            if self.line.len() + self.data.as_ref().map_or(0, String::len) > MAX_EVENT_BYTES {
                return Err(EventTooLarge);
            }
            let Some(end) = end else { break };
            self.after_carriage_return = bytes[end] == b'\r';
            bytes = &bytes[end + 1..];
            events.extend(self.end_line());
        }
        Ok(events)
    }

    /// The event that the stream ended on without a blank line, if any. It may be cut short.
    pub fn finish(&mut self) -> Option<Event> {
        self.end_line().or_else(|| self.end_line())
    }

    fn end_line(&mut self) -> Option<Event> {
        if self.line.is_empty() {
            let name = std::mem::take(&mut self.name);
            return self.data.take().map(|data| Event { name, data });
        }
        let line = String::from_utf8_lossy(&self.line);
        let line = line.trim_start_matches('\u{feff}');
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        let mut error = None;
        match (field, &mut self.data) {
            ("data", Some(data)) => data.extend(["\n", value]),
            ("data", None) => self.data = Some(value.into()),
            ("event", _) => self.name = value.into(),
            ("error", _) => error = Some(Event { name: "error".into(), data: value.into() }),
            _ => {}
        }
        self.line.clear();
        error
    }
}
