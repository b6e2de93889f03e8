//! What errors call an argument.

pub(crate) use rifflebox::registry::Name;

pub(crate) const RESULT: Name = Name("the result", None);
