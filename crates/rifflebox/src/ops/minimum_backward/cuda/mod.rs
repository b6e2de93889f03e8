//! Not written yet.

pub(super) unsafe fn route(
    _plan: &super::plan::Pass,
    _stream: &crate::cuda::Stream,
) -> crate::Result<()> {
    todo!()
}
