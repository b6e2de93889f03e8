//! The rule for gradients where two values are equal.

use crate::choice::names;

/// Who gets the gradient where neither operand wins: they are equal, zeros, or one is NaN.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Ties {
    /// `"split"`: each operand gets half.
    #[default]
    Split,
    /// `"second"`: `b` gets all of it.
    Second,
}

names! { Ties, "ties", r#""split" or "second""#, Split "split", Second "second" }
