//! The parameters of an operator, and the values that a call gives them.

use super::Shaped;

/// An input or an option.
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    /// As calls and saved programs have it.
    pub name: &'static str,
    /// As users write it in Python, where one argument can be of two kinds.
    pub public_name: &'static str,
    /// What it takes.
    pub kind: Kind,
    /// Whether it also takes [`Value::None`].
    pub is_optional: bool,
    /// Gives what a call may leave out. It is `None` where a call may not.
    pub default: Option<fn() -> Literal>,
    /// Whether saved programs may lack it. Its default can then never change.
    pub is_added: bool,
}

impl Parameter {
    /// The default as an argument.
    pub fn default_value<'a, A: Shaped>(&self) -> Option<Value<'a, A>> {
        Some(match (self.default?(), self.kind) {
            (Literal::None, _) if self.is_optional => Value::None,
            (Literal::Flag(flag), Kind::Flag) => Value::Flag(flag),
            (Literal::Number(number), Kind::Number) => Value::Number(number),
            (Literal::Text(name), Kind::Choice) => Value::Choice(name),
            (Literal::Integer(axis), Kind::Axis) => Value::Axis(axis as isize),
            (Literal::Integer(size), Kind::Size | Kind::Limit) => {
                Value::Size((size as usize).into())
            }
            (literal, kind) => panic!("{} is a {kind:?}, but defaults to {literal:?}", self.name),
        })
    }
}

/// What a parameter takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An input.
    Array(Contents),
    /// Any number of inputs.
    Arrays(Contents),
    /// True or false.
    Flag,
    /// A real number.
    Number,
    /// Any number of those.
    Reals,
    /// One of some names.
    Choice,
    /// An axis, which counts from the end if it is negative.
    Axis,
    /// An order of all axes. Without one, they are reversed.
    Axes,
    /// The length of an axis.
    Size,
    /// Any number of those.
    Sizes,
    /// A [`Value::Size`] for which anything beyond the largest one is as good as that.
    Limit,
}

/// What an operator takes the elements of an input for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    /// Anything of a fixed size. It is only moved, so its alignment and byte order don't matter.
    Bytes,
    /// Numbers or bools.
    Ordered,
    /// Indices.
    Integers,
    /// Gradients, and what they are of.
    Floats,
    /// Integers or floats.
    Numbers,
    /// Numbers, in a row for each box.
    Boxes,
    /// Whole numbers or bools, of which only equality matters.
    Labels,
}

/// The default of a parameter.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "they are what their names say")]
pub enum Literal {
    None,
    Flag(bool),
    Integer(i32),
    Number(f64),
    Text(&'static str),
}

macro_rules! literals {
    ($($rust:ty => $literal:expr),*) => {$(
        impl From<$rust> for Literal {
            fn from(value: $rust) -> Self {
                $literal(value)
            }
        }
    )*};
}
literals! {
    Option<()> => |_| Self::None, bool => Self::Flag, i32 => Self::Integer, f64 => Self::Number,
    &'static str => Self::Text
}

/// An argument. `A` is the type of the call's arrays.
#[derive(Debug)]
#[expect(missing_docs, reason = "`Kind` explains them")]
pub enum Value<'a, A: Shaped> {
    None,
    Array(&'a A),
    Arrays(&'a [A]),
    Flag(bool),
    Number(f64),
    Reals(&'a [f64]),
    Choice(&'a str),
    Axis(isize),
    Axes(&'a [isize]),
    Size(A::Length),
    Sizes(&'a [A::Length]),
}

impl<A: Shaped> Clone for Value<'_, A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A: Shaped> Copy for Value<'_, A> {}
