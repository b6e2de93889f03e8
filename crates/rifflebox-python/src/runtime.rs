//! Settings of the process, and what the machine offers.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use rifflebox::cuda::{self, GpuInfo, NvrtcInfo};

use crate::error::in_operator;
use crate::{nvrtc, options};

#[pyfunction]
pub(crate) fn get_num_threads() -> usize {
    rifflebox::num_threads()
}

#[pyfunction]
pub(crate) fn set_num_threads(count: &Bound<'_, PyAny>) -> PyResult<()> {
    in_operator("set_num_threads", || {
        Ok(rifflebox::set_num_threads(options::count("count", count)?)?)
    })
}

#[pyfunction]
pub(crate) fn info(py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
    in_operator("info", || {
        nvrtc::register_pip_folders(py);
        let (gpus, nvrtc, problems) =
            py.detach(|| (cuda::gpus(), cuda::nvrtc_info(), cuda::problems()));
        let problems: Vec<_> = problems.iter().map(ToString::to_string).collect();
        let gpus = gpus.iter().flatten().map(|gpu| describe_gpu(py, gpu));

        let info = PyDict::new(py);
        info.set_item("simd", rifflebox::simd_level())?;
        info.set_item("threads", rifflebox::num_threads())?;
        info.set_item("gpus", gpus.collect::<PyResult<Vec<_>>>()?)?;
        info.set_item("nvrtc", nvrtc.ok().map(|nvrtc| describe_nvrtc(py, &nvrtc)).transpose()?)?;
        info.set_item("cuda_problems", problems)?;
        Ok(info)
    })
}

fn describe_gpu<'py>(py: Python<'py>, gpu: &GpuInfo) -> PyResult<Bound<'py, PyDict>> {
    let description = PyDict::new(py);
    description.set_item("name", &gpu.name)?;
    description.set_item("compute_capability", gpu.compute_capability)?;
    description.set_item("memory_bytes", gpu.memory_bytes)?;
    Ok(description)
}

fn describe_nvrtc<'py>(py: Python<'py>, nvrtc: &NvrtcInfo) -> PyResult<Bound<'py, PyDict>> {
    let description = PyDict::new(py);
    description.set_item("version", nvrtc.version)?;
    description.set_item("path", nvrtc.path.as_os_str())?;
    Ok(description)
}
