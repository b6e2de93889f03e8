//! Pieces on a GPU.

pub(super) unsafe fn copy(
    _: Option<&super::Strips>,
    _: &[super::CopyPlan],
    _: &crate::cuda::Queue,
) -> crate::Result<()> {
    Err(crate::Error::new(crate::ErrorKind::Cuda, "no GPU kernel"))
}
