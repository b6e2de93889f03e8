//! Not written yet.

pub(super) unsafe fn search(
    _plan: &super::plan::Search,
    _stream: &crate::cuda::Stream,
) -> crate::Result<()> {
    todo!()
}
