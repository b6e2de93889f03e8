//! `take_backward` on a GPU.

pub(super) unsafe fn sum(
    _: &super::Sums<'_>,
    _: bool,
    _: &crate::cuda::Stream,
) -> crate::Result<()> {
    Err(crate::Error::new(crate::ErrorKind::Cuda, "no GPU kernel"))
}
