//! Not written yet.

pub(super) unsafe fn place(
    _plan: &super::Placement<'_>,
    _check: bool,
    _stream: &crate::cuda::Stream,
) -> crate::Result<()> {
    todo!()
}
