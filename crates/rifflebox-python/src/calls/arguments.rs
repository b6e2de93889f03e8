//! The arguments of one call: as Python's objects, and as the core's values.

use std::fmt::Display;

use pyo3::prelude::*;
use rifflebox::registry::{Kind, Operator, Parameter, Shaped, Value};
use smallvec::SmallVec;

use crate::arrays::MAX_RANK;
use crate::error::Result;
use crate::name::Name;
use crate::options::{count, flag, integer, items, length, number, text};
use crate::vectors::collect;

pub(super) struct Call<'a, 'py> {
    pub(super) py: Python<'py>,
    pub(super) operator: &'static Operator,
    /// One for each parameter, and then `wanted` and `out`.
    pub(super) objects: &'a [&'a Bound<'py, PyAny>],
    pub(super) accumulate: Option<usize>,
}

pub(super) type Values<'v, A> = SmallVec<[Value<'v, A>; 25]>;

/// What the values of a call borrow its sequences from.
pub(super) struct Sequences<L> {
    pub(super) axes: SmallVec<[isize; 8]>,
    /// For each argument of the kind, in order.
    sizes: Vec<Vec<L>>,
    reals: Vec<Vec<f64>>,
}

impl<'a, 'py> Call<'a, 'py> {
    fn arguments(&self) -> impl Iterator<Item = (&'static Parameter, &'a Bound<'py, PyAny>)> {
        self.operator.parameters.iter().zip(self.objects.iter().copied())
    }

    /// The arguments that stand for arrays, or lists of them.
    pub(super) fn inputs(
        &self,
    ) -> impl Iterator<Item = (&'static Parameter, &'a Bound<'py, PyAny>)> {
        self.arguments().filter(|(parameter, object)| {
            matches!(parameter.kind, Kind::Array(_) | Kind::Arrays(_))
                && is_given(parameter, object)
        })
    }

    /// The argument `name`, unless the operator has none or it is `None`.
    pub(super) fn named(&self, name: &str) -> Option<&'a Bound<'py, PyAny>> {
        self.at(self.operator.find(name)?)
    }

    /// A flag for each result. One that is not wanted comes back as `None`.
    pub(super) fn wanted(&self) -> Option<&'a Bound<'py, PyAny>> {
        self.at(self.objects.len() - 2)
    }

    pub(super) fn out(&self) -> Option<&'a Bound<'py, PyAny>> {
        self.at(self.objects.len() - 1)
    }

    fn at(&self, place: usize) -> Option<&'a Bound<'py, PyAny>> {
        Some(self.objects[place]).filter(|object| !object.is_none())
    }

    pub(super) fn accumulates(&self) -> Result<bool> {
        self.accumulate.map_or(Ok(false), |place| flag("accumulate", self.objects[place]))
    }

    #[inline]
    pub(super) fn sequences<L: From<usize>>(
        &self,
        symbol: &impl Fn(&Bound<'py, PyAny>) -> Option<L>,
    ) -> Result<Sequences<L>> {
        let mut sequences =
            Sequences { axes: SmallVec::new(), sizes: Vec::new(), reals: Vec::new() };
        for (parameter @ &Parameter { public_name: name, kind, .. }, object) in self.arguments() {
            if !matches!(kind, Kind::Axes | Kind::Sizes | Kind::Reals)
                || !is_given(parameter, object)
            {
                continue;
            }
            if kind == Kind::Reals {
                let items = items(name, object, "a sequence of numbers")?.enumerate();
                let read =
                    |(place, item): (usize, PyResult<_>)| number(Name::item(name, place), &item?);
                sequences.reals.push(collect(items.map(read))?);
                continue;
            }
            let items = items(name, object, "a sequence of integers")?.enumerate();
            if kind == Kind::Sizes {
                let read = |(place, item): (usize, PyResult<_>)| {
                    size(Name::item(name, place), &item?, symbol)
                };
                sequences.sizes.push(collect(items.map(read))?);
                continue;
            }
            // Any longer sequence has a fault among this many.
            for (place, axis) in items.take(MAX_RANK + 1) {
                sequences.axes.push(integer(Name::item(name, place), &axis?)?);
            }
        }
        Ok(sequences)
    }

    /// `arrays` has one for each of [`Self::inputs`], or for each item of a list of them.
    #[inline]
    pub(super) fn values<'v, A: Shaped>(
        &self,
        mut arrays: &'v [A],
        sequences: &'v Sequences<A::Length>,
        symbol: &impl Fn(&Bound<'py, PyAny>) -> Option<A::Length>,
        values: &mut Values<'v, A>,
    ) -> Result<()>
    where
        'a: 'v,
    {
        let (mut size_lists, mut real_lists) = (sequences.sizes.iter(), sequences.reals.iter());
        for (parameter @ &Parameter { public_name: name, kind, .. }, object) in self.arguments() {
            values.push(match kind {
                _ if !is_given(parameter, object) => Value::None,
                Kind::Array(_) => {
                    Value::Array(arrays.split_off_first().expect("each input was read"))
                }
                Kind::Arrays(_) => {
                    let is_last =
                        self.inputs().last().is_some_and(|last| last.0.name == parameter.name);
                    let count = if is_last { arrays.len() } else { object.len()? };
                    Value::Arrays(arrays.split_off(..count).expect("each item was read"))
                }
                Kind::Flag => Value::Flag(flag(name, object)?),
                Kind::Number => Value::Number(number(name, object)?),
                Kind::Reals => Value::Reals(real_lists.next().expect("each was read")),
                Kind::Choice => Value::Choice(text(name, object)?),
                Kind::Axis => Value::Axis(integer(name, object)?),
                Kind::Axes => Value::Axes(&sequences.axes),
                Kind::Size => Value::Size(size(name, object, symbol)?),
                Kind::Sizes => Value::Sizes(size_lists.next().expect("each was read")),
                Kind::Limit => {
                    let number = || count(name, object).map(Into::into);
                    Value::Size(symbol(object).map_or_else(number, Ok)?)
                }
            });
        }
        Ok(())
    }
}

fn is_given(parameter: &Parameter, object: &Bound<'_, PyAny>) -> bool {
    !(parameter.is_optional && object.is_none())
}

/// In a traced call, `symbol` takes a size that is no number.
pub(super) fn size<'py, L: From<usize>>(
    name: impl Display,
    object: &Bound<'py, PyAny>,
    symbol: &impl Fn(&Bound<'py, PyAny>) -> Option<L>,
) -> Result<L> {
    symbol(object).map_or_else(|| length(name, object).map(Into::into), Ok)
}
