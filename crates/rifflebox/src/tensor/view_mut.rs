//! Borrowed arrays that operators write.

use std::marker::PhantomData;

use super::layout::Layout;
use crate::{DType, Device, Element, Error, Result, View};

/// A mutably borrowed array on any device, for an operator to write into.
///
/// It may be strided, but its axes may not overlap or interleave.
#[derive(Debug)]
pub struct ViewMut<'a> {
    /// Its elements are also writable, and may be uninitialised.
    view: View<'a>,
    exclusive: PhantomData<&'a mut [u8]>,
}

impl<'a> ViewMut<'a> {
    /// Views all of a slice as a row-major array.
    pub fn new<T: Element>(data: &'a mut [T], shape: &[usize]) -> Result<Self> {
        let layout = Layout::contiguous(T::DTYPE, shape)?.filling(data.len())?;
        // SAFETY: the layout covers the slice, which is borrowed for `'a`.
        Self::exclusive(unsafe {
            View::from_layout(data.as_mut_ptr().cast(), layout, &Device::Cpu)
        })
    }

    /// Views part of a slice, as [`View::strided`] does.
    pub fn strided<T: Element>(
        data: &'a mut [T],
        shape: &[usize],
        strides: &[isize],
        offset: usize,
    ) -> Result<Self> {
        let all = (data.as_mut_ptr().cast_const().cast(), data.len());
        // SAFETY: the slice is borrowed for `'a`.
        Self::exclusive(unsafe {
            View::part_of(all, T::DTYPE, shape, strides, offset, &Device::Cpu)
        }?)
    }

    /// Views memory that something else owns, as [`View::from_raw_parts`] does.
    ///
    /// # Safety
    ///
    /// Every element that the shape and strides reach must be writable, in one allocation on
    /// `device`, and used by nothing else for `'a` (in stream order on a GPU). The elements may be
    /// uninitialised, until a call reads them: in place, to accumulate, or through [`Self::view`].
    /// An input of the same call may overlap them: the call then returns an error, unless it says
    /// otherwise.
    pub unsafe fn from_raw_parts(
        data: *mut u8,
        dtype: DType,
        shape: &[usize],
        strides: &[isize],
        device: &'a Device,
    ) -> Result<Self> {
        // SAFETY: the caller vouches for the memory, and for its values before any is read.
        Self::exclusive(unsafe { View::from_raw_parts(data, dtype, shape, strides, device) }?)
    }

    /// `view` must come from a pointer that may be written through.
    pub(crate) fn exclusive(view: View<'a>) -> Result<Self> {
        if view.may_overlap_itself() {
            let (shape, strides) = (view.shape(), view.strides());
            return Err(Error::value(format!(
                "an output of shape {shape:?} with strides {strides:?} overlaps itself"
            )));
        }
        Ok(Self { view, exclusive: PhantomData })
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.view.dtype()
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.view.shape()
    }

    /// The step along each axis, in elements.
    pub fn strides(&self) -> &[isize] {
        self.view.strides()
    }

    /// Where the elements are.
    pub fn device(&self) -> &'a Device {
        self.view.device()
    }

    /// The same elements as an input, so that one call can read what another wrote.
    ///
    /// ```
    /// use rifflebox::{View, ViewMut, transpose, transpose_into};
    ///
    /// let mut memory = [0; 4];
    /// let mut columns = ViewMut::new(&mut memory, &[2, 2])?;
    /// transpose_into(&View::new(&[1, 2, 3, 4], &[2, 2])?, None, &mut columns)?;
    /// assert_eq!(transpose(&columns.view(), None)?.as_slice::<i32>()?, [1, 2, 3, 4]);
    /// # Ok::<(), rifflebox::Error>(())
    /// ```
    pub fn view(&self) -> View<'_> {
        self.view.clone()
    }

    /// The same elements, for a shorter time.
    pub(crate) fn reborrow(&mut self) -> ViewMut<'_> {
        ViewMut { view: self.view.clone(), exclusive: PhantomData }
    }

    pub(crate) fn data(&mut self) -> *mut u8 {
        self.view.data().cast_mut()
    }

    pub(crate) fn matrix_strides(&self) -> [isize; 2] {
        self.view.matrix_strides()
    }

    /// The same elements, for their layout only: they may be uninitialised.
    pub(crate) fn layout(&self) -> &View<'a> {
        &self.view
    }

    /// The parts along the first axis, which are apart because no two indices share an element.
    pub(crate) fn parts(&mut self) -> impl Iterator<Item = ViewMut<'_>> + Send {
        let part = |index| ViewMut { view: self.view.at(index), exclusive: PhantomData };
        (0..self.view.shape()[0]).map(part)
    }

    /// Whether each index names the same element here and in `input`.
    pub(crate) fn is_exactly(&self, input: &View<'_>) -> bool {
        let view = &self.view;
        (view.data(), view.dtype(), view.shape()) == (input.data(), input.dtype(), input.shape())
            && view.device() == input.device()
            && (0..view.shape().len()).all(|axis| view.step(axis) == input.step(axis))
    }
}
