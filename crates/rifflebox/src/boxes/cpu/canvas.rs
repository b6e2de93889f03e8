//! A matrix of results, of which tasks write disjoint parts.

#[derive(Clone, Copy)]
pub(crate) struct Canvas<T> {
    pub(crate) start: *mut T,
    /// Between rows and between columns, in elements.
    pub(crate) strides: [isize; 2],
}

// SAFETY: it only names addresses, and following them is `unsafe`.
unsafe impl<T: Send> Sync for Canvas<T> {}

impl<T: Copy> Canvas<T> {
    #[inline(always)]
    pub(crate) fn moved(self, elements: isize) -> Self {
        Self { start: self.start.wrapping_offset(elements), ..self }
    }

    #[inline(always)]
    pub(crate) fn at(self, row: usize, column: usize) -> Self {
        self.moved(row as isize * self.strides[0] + column as isize * self.strides[1])
    }

    /// Writes the start of the first row.
    ///
    /// # Safety
    ///
    /// The elements must be inside the result, and no other thread may use them.
    #[inline(always)]
    pub(crate) unsafe fn write(self, values: &[T]) {
        // SAFETY: the caller vouches for the elements.
        unsafe {
            if self.strides[1] == 1 {
                return self.start.copy_from_nonoverlapping(values.as_ptr(), values.len());
            }
            for (column, &value) in (0isize..).zip(values) {
                self.start.offset(column * self.strides[1]).write(value);
            }
        }
    }
}
