//! What errors call an argument.

use std::fmt;

/// An argument, or one item of it. It becomes text only in an error.
#[derive(Clone, Copy, Debug)]
pub struct Name(pub &'static str, pub Option<usize>);

impl Name {
    /// That at `place` in a list.
    #[inline]
    pub fn item(argument: &'static str, place: usize) -> Self {
        Self(argument, Some(place))
    }
}

impl From<&'static str> for Name {
    #[inline]
    fn from(argument: &'static str) -> Self {
        Self(argument, None)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.0)?;
        self.1.map_or(Ok(()), |place| write!(formatter, "[{place}]"))
    }
}
