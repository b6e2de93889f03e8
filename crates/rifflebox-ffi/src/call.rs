//! Arguments as hosts give them, by name and loosely typed, and as the registry takes them.

use std::slice;

use rifflebox::registry::{self, Kind, Operator, Shaped, Value};
use rifflebox::{DType, Device, View, ViewMut};
use smallvec::SmallVec;

use crate::error::{Error, Result};

/// An argument, or one item of a list.
pub(crate) enum Item<'a, A: Shaped> {
    Array(A),
    Integer(i64),
    Number(f64),
    Text(&'a str),
    /// A size that the host has in an input, perhaps as a symbol.
    Size(A::Length),
}

/// `None` is Python's.
pub(crate) type Items<'a, A> = Option<Vec<Item<'a, A>>>;

/// What a [`Value`] borrows from.
enum Argument<'a, A: Shaped> {
    None,
    Arrays(Vec<A>),
    Flag(bool),
    Reals(Vec<f64>),
    Choice(&'a str),
    Axes(Vec<isize>),
    Sizes(Vec<A::Length>),
}

/// The arguments that have been given, with the places of their parameters.
pub(crate) struct Call<'a, A: Shaped> {
    operator: &'static Operator,
    given: Vec<(usize, Argument<'a, A>)>,
}

/// Runs `body` on the operator `name`, and names that in its errors.
pub(crate) fn in_operator<T>(
    name: &str,
    body: impl FnOnce(&'static Operator) -> Result<T>,
) -> Result<T> {
    let unknown = || Error::value(format!("rifflebox has no operator {name:?}"));
    body(registry::find(name).ok_or_else(unknown)?).map_err(|error| error.about(name))
}

impl<'a, A: Shaped> Call<'a, A> {
    pub(crate) fn new(operator: &'static Operator) -> Self {
        Self { operator, given: Vec::new() }
    }

    /// `read` is told what the parameter takes.
    pub(crate) fn set(
        &mut self,
        name: &str,
        read: impl FnOnce(Kind) -> Result<Items<'a, A>>,
    ) -> Result<()> {
        let Some(place) = self.operator.find(name) else {
            let known = Vec::from_iter(self.operator.parameters.iter().map(|each| each.name));
            let known = known.join(", ");
            return Err(Error::value(format!("there is no argument {name:?}, only {known}")));
        };
        if self.given.iter().any(|given| given.0 == place) {
            return Err(Error::value(format!("{name} is given twice")));
        }
        let parameter = &self.operator.parameters[place];
        let argument = match read(parameter.kind)? {
            None if parameter.is_optional => Some(Argument::None),
            None => None,
            Some(items) => Argument::of(parameter.kind, items),
        };
        let wrong = || Error::wrong_type(format!("{name} must be {}", expected(parameter.kind)));
        self.given.push((place, argument.ok_or_else(wrong)?));
        Ok(())
    }

    /// One for each parameter.
    pub(crate) fn values(&self) -> Result<Vec<Value<'_, A>>> {
        let mut values = Vec::with_capacity(self.operator.parameters.len());
        for (place, parameter) in self.operator.parameters.iter().enumerate() {
            let given = self.given.iter().find(|given| given.0 == place);
            let value = given.map(|given| given.1.value(parameter.kind));
            let missing = || Error::value(format!("{} is missing", parameter.name));
            values.push(value.or_else(|| parameter.default_value()).ok_or_else(missing)?);
        }
        Ok(values)
    }
}

impl<'a, A: Shaped> Argument<'a, A> {
    /// `None` if the items do not suit the kind.
    fn of(kind: Kind, items: Vec<Item<'a, A>>) -> Option<Self> {
        let is_list = matches!(kind, Kind::Arrays(_) | Kind::Reals | Kind::Axes | Kind::Sizes);
        if !is_list && items.len() != 1 {
            return None;
        }
        fn each<I, T>(items: Vec<I>, read: impl Fn(I) -> Option<T>) -> Option<Vec<T>> {
            items.into_iter().map(read).collect()
        }
        Some(match (kind, items.first()) {
            (Kind::Array(_) | Kind::Arrays(_), _) => Self::Arrays(each(items, Item::array)?),
            (Kind::Number | Kind::Reals, _) => Self::Reals(each(items, Item::number)?),
            (Kind::Axis | Kind::Axes, _) => Self::Axes(each(items, Item::axis)?),
            (Kind::Size | Kind::Sizes | Kind::Limit, _) => Self::Sizes(each(items, Item::size)?),
            (Kind::Flag, Some(&Item::Integer(flag @ (0 | 1)))) => Self::Flag(flag == 1),
            (Kind::Choice, Some(&Item::Text(name))) => Self::Choice(name),
            (Kind::Flag | Kind::Choice, _) => return None,
        })
    }

    fn value(&self, kind: Kind) -> Value<'_, A> {
        match (self, kind) {
            (Self::None, _) => Value::None,
            (Self::Arrays(arrays), Kind::Arrays(_)) => Value::Arrays(arrays),
            (Self::Arrays(arrays), _) => Value::Array(&arrays[0]),
            (Self::Flag(flag), _) => Value::Flag(*flag),
            (Self::Reals(numbers), Kind::Reals) => Value::Reals(numbers),
            (Self::Reals(numbers), _) => Value::Number(numbers[0]),
            (Self::Choice(name), _) => Value::Choice(name),
            (Self::Axes(axes), Kind::Axes) => Value::Axes(axes),
            (Self::Axes(axes), _) => Value::Axis(axes[0]),
            (Self::Sizes(sizes), Kind::Sizes) => Value::Sizes(sizes),
            (Self::Sizes(sizes), _) => Value::Size(sizes[0]),
        }
    }
}

impl<A: Shaped> Item<'_, A> {
    fn array(self) -> Option<A> {
        if let Self::Array(array) = self { Some(array) } else { None }
    }

    fn number(self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(number),
            Self::Integer(integer) => Some(integer as f64),
            _ => None,
        }
    }

    fn axis(self) -> Option<isize> {
        if let Self::Integer(axis) = self { axis.try_into().ok() } else { None }
    }

    fn size(self) -> Option<A::Length> {
        match self {
            Self::Size(size) => Some(size),
            Self::Integer(size) => usize::try_from(size).ok().map(Into::into),
            _ => None,
        }
    }
}

fn expected(kind: Kind) -> &'static str {
    match kind {
        Kind::Array(_) => "one tensor",
        Kind::Arrays(_) => "tensors",
        Kind::Flag => "true or false",
        Kind::Number => "one number",
        Kind::Reals => "numbers",
        Kind::Choice => "the name of a choice",
        Kind::Axis => "one integer",
        Kind::Axes => "integers",
        Kind::Size | Kind::Limit => "one integer that is not negative",
        Kind::Sizes => "integers that are not negative",
    }
}

pub(crate) type PerAxis<T> = SmallVec<[T; 6]>;

/// Where a host has the elements of an array.
pub(crate) struct Memory {
    pub(crate) data: *mut u8,
    pub(crate) dtype: DType,
    pub(crate) shape: PerAxis<usize>,
    pub(crate) strides: PerAxis<isize>,
}

impl Memory {
    /// The core refuses a shape whose strides overflow.
    pub(crate) fn row_major(data: *mut u8, dtype: DType, shape: PerAxis<usize>) -> Self {
        let (mut strides, mut step) = (PerAxis::from_elem(0, shape.len()), 1isize);
        for (stride, &length) in strides.iter_mut().zip(&shape).rev() {
            (*stride, step) = (step, step.saturating_mul(length as isize));
        }
        Self { data, dtype, shape, strides }
    }

    /// # Safety
    ///
    /// As for [`View::from_raw_parts`].
    pub(crate) unsafe fn view<'a>(&self, device: &'a Device) -> Result<View<'a>> {
        let Self { data, dtype, shape, strides } = self;
        // SAFETY: the caller vouches for the memory.
        Ok(unsafe { View::from_raw_parts(*data, *dtype, shape, strides, device) }?)
    }

    /// # Safety
    ///
    /// As for [`ViewMut::from_raw_parts`].
    pub(crate) unsafe fn view_mut<'a>(&self, device: &'a Device) -> Result<ViewMut<'a>> {
        let Self { data, dtype, shape, strides } = self;
        // SAFETY: the caller vouches for the memory.
        Ok(unsafe { ViewMut::from_raw_parts(*data, *dtype, shape, strides, device) }?)
    }
}

/// A host's list, whose pointer may be null if it is empty.
///
/// # Safety
///
/// A pointer that is not null must lead to `count` items that last for `'a`.
pub(crate) unsafe fn listed<'a, T>(name: &str, items: *const T, count: usize) -> Result<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if items.is_null() => Err(Error::value(format!("{name} is null"))),
        // SAFETY: the caller vouches for them.
        _ => Ok(unsafe { slice::from_raw_parts(items, count) }),
    }
}
