//! The strided copy on a GPU.

pub(crate) unsafe fn copy(_: &super::CopyPlan, _: &crate::cuda::Queue) -> crate::Result<()> {
    Err(crate::Error::new(crate::ErrorKind::Cuda, "no GPU kernel"))
}
