//! Getting an array to the device that a command runs on.

use rifflebox::{Device, Element, Result, Tensor, View};

/// An array that is read in place on the CPU, and copied to any other device.
pub(crate) struct Operand<'a> {
    on_host: View<'a>,
    /// The elements in the host's order, so that its strides hold.
    copy: Option<Tensor>,
}

impl<'a> Operand<'a> {
    pub(crate) fn new<T: Element>(
        data: &'a [T],
        shape: &[usize],
        strides: &[isize],
        device: &Device,
    ) -> Result<Self> {
        let on_host = View::strided(data, shape, strides, 0)?;
        let copy =
            (*device != Device::Cpu).then(|| Tensor::from_slice(data, &[data.len()], device));
        Ok(Self { on_host, copy: copy.transpose()? })
    }

    pub(crate) fn view(&self) -> View<'_> {
        let Some(copy) = &self.copy else { return self.on_host.clone() };
        copy.strided_view(self.on_host.shape(), self.on_host.strides(), 0)
            .expect("they suited the original")
    }
}
