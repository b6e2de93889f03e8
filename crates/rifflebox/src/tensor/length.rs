//! The length of an axis as a shape rule sees it: a number, or a tracer's symbol for one.

use std::fmt::{self, Debug, Display};

/// What a shape rule may ask of a length. Rules are generic over it, so each is written once, for
/// real calls and for traced ones.
pub trait Length: Copy + Debug + Display + From<usize> {
    /// `None` for a symbol. A check that needs the number is then left to the real call.
    fn known(self) -> Option<usize>;

    /// The number, which a tracer must from now on take for a constant. `None` if it has none.
    fn fixed(self) -> Option<usize>;

    /// Whether the two can be equal. If so, a tracer assumes from now on that they are.
    fn can_equal(self, other: Self) -> bool;

    /// `None` if the sum overflows.
    fn plus(self, other: Self) -> Option<Self>;

    /// `None` if the two do not broadcast.
    fn broadcast(self, other: Self) -> Option<Self>;
}

impl Length for usize {
    fn known(self) -> Option<usize> {
        Some(self)
    }

    fn fixed(self) -> Option<usize> {
        Some(self)
    }

    fn can_equal(self, other: Self) -> bool {
        self == other
    }

    fn plus(self, other: Self) -> Option<Self> {
        self.checked_add(other)
    }

    fn broadcast(self, other: Self) -> Option<Self> {
        match (self, other) {
            (1, len) | (len, 1) => Some(len),
            _ => (self == other).then_some(self),
        }
    }
}

/// [`Length::can_equal`] for whole shapes.
pub(crate) fn can_match<L: Length>(a: &[L], b: &[L]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| a.can_equal(b))
}

/// A tracer's symbols, which it numbers. The methods are those of [`Length`], and are asked only
/// where a symbol takes part.
#[expect(missing_docs, reason = "`Length` explains them")]
pub trait Symbols {
    fn name(&self, symbol: usize) -> String;
    fn fixed(&self, symbol: usize) -> Option<usize>;
    fn can_equal(&self, a: Traced<'_>, b: Traced<'_>) -> bool;
    fn plus(&self, a: Traced<'_>, b: Traced<'_>) -> Option<Traced<'_>>;
    fn broadcast(&self, a: Traced<'_>, b: Traced<'_>) -> Option<Traced<'_>>;
}

/// A length in a traced program.
#[derive(Clone, Copy)]
pub enum Traced<'a> {
    /// The same in every run.
    Known(usize),
    /// One of a tracer's symbols, by its number.
    Symbol(&'a dyn Symbols, usize),
}

impl<'a> Traced<'a> {
    fn combine<T>(
        self,
        other: Self,
        numbers: impl FnOnce(usize, usize) -> T,
        symbols: impl FnOnce(&'a dyn Symbols) -> T,
    ) -> T {
        match (self, other) {
            (Self::Known(a), Self::Known(b)) => numbers(a, b),
            (Self::Symbol(tracer, _), _) | (_, Self::Symbol(tracer, _)) => symbols(tracer),
        }
    }
}

impl Length for Traced<'_> {
    fn known(self) -> Option<usize> {
        if let Self::Known(length) = self { Some(length) } else { None }
    }

    fn fixed(self) -> Option<usize> {
        match self {
            Self::Known(length) => Some(length),
            Self::Symbol(tracer, symbol) => tracer.fixed(symbol),
        }
    }

    fn can_equal(self, other: Self) -> bool {
        self.combine(other, usize::can_equal, |tracer| tracer.can_equal(self, other))
    }

    fn plus(self, other: Self) -> Option<Self> {
        self.combine(other, |a, b| a.plus(b).map(Self::Known), |tracer| tracer.plus(self, other))
    }

    fn broadcast(self, other: Self) -> Option<Self> {
        let numbers = |a: usize, b| a.broadcast(b).map(Self::Known);
        self.combine(other, numbers, |tracer| tracer.broadcast(self, other))
    }
}

impl From<usize> for Traced<'_> {
    fn from(length: usize) -> Self {
        Self::Known(length)
    }
}

impl Display for Traced<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Known(length) => write!(formatter, "{length}"),
            Self::Symbol(tracer, symbol) => formatter.write_str(&tracer.name(symbol)),
        }
    }
}

impl Debug for Traced<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, formatter)
    }
}
