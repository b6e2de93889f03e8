//! A layout with its memory, which the model reads without the help of a view.

use std::fmt;

use rifflebox::{DType, Device, Element, Result, Tensor, View, ViewMut, f16};

use crate::model::Layout;

/// Evaluates `$body` with `$T` naming the Rust type of `$dtype`, and `$from` making one of an `i8`.
macro_rules! with_element {
    ($dtype:expr, $T:ident $(, $from:ident)? => $body:expr) => {{
        macro_rules! stored_as {
            ($rust:ty, $convert:expr) => {{
                type $T = $rust;
                $(let $from: fn(i8) -> $T = $convert;)?
                $body
            }};
        }
        match $dtype {
            DType::Bool => stored_as!(bool, |number| number > 0),
            DType::U8 => stored_as!(u8, i8::cast_unsigned),
            DType::I32 => stored_as!(i32, i32::from),
            DType::I64 => stored_as!(i64, i64::from),
            DType::F16 => stored_as!(f16, f16::from),
            DType::F32 => stored_as!(f32, f32::from),
            DType::F64 => stored_as!(f64, f64::from),
            DType::Opaque(3) => stored_as!([i8; 3], |number| [number, 1, -number]),
            DType::Opaque(0) => stored_as!([i8; 0], |_| []),
            other => unreachable!("no case has {other}"),
        }
    }};
}

pub(crate) struct Array {
    layout: Layout,
    memory: Tensor,
}

impl Array {
    pub(crate) fn new(dtype: DType, layout: Layout, mut value: impl FnMut() -> i8) -> Self {
        let len = layout.bounds().1 as usize;
        let memory = with_element!(dtype, T, from => vector((0..len).map(|_| from(value()))));
        Self { layout, memory }
    }

    /// The same elements, row-major.
    pub(crate) fn dense(&self) -> Self {
        let memory = with_element!(self.memory.dtype(), T => {
            let stored = self.stored::<T>();
            vector(self.layout.positions().into_iter().map(|position| stored[position]))
        });
        Self { layout: Layout::row_major(&self.layout.shape), memory }
    }

    /// Whether the memory is that of `before`, gaps too, but with the elements of `dense`.
    pub(crate) fn is_update_of(&self, before: &Self, dense: &Self) -> bool {
        with_element!(self.memory.dtype(), T => {
            let mut expected = before.stored::<T>().to_vec();
            for (&element, position) in dense.stored::<T>().iter().zip(self.layout.positions()) {
                expected[position] = element;
            }
            self.stored::<T>() == expected
        })
    }

    pub(crate) fn copy(&self) -> Self {
        let dtype = self.memory.dtype();
        let memory = with_element!(dtype, T => vector(self.stored::<T>().iter().copied()));
        Self { layout: self.layout.clone(), memory }
    }

    pub(crate) fn view(&self) -> Result<View<'_>> {
        let Layout { shape, strides, offset } = &self.layout;
        self.memory.strided_view(shape, strides, *offset)
    }

    pub(crate) fn view_mut(&mut self) -> ViewMut<'_> {
        let Layout { shape, strides, offset } = &self.layout;
        self.memory.strided_view_mut(shape, strides, *offset).unwrap()
    }

    fn stored<T: Element>(&self) -> &[T] {
        self.memory.as_slice().unwrap()
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} in {:?}", self.memory.dtype(), self.layout)
    }
}

fn vector<T: Element>(elements: impl Iterator<Item = T>) -> Tensor {
    let elements: Vec<T> = elements.collect();
    Tensor::from_slice(&elements, &[elements.len()], &Device::Cpu).unwrap()
}
