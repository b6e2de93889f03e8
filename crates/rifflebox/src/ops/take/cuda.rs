//! `take` on a GPU.

pub(super) unsafe fn gather(
    _: &super::Gather<'_>,
    _: bool,
    _: &crate::cuda::Stream,
) -> crate::Result<()> {
    Err(crate::Error::new(crate::ErrorKind::Cuda, "no GPU kernel"))
}
