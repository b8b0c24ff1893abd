//! A handle, which is nothing but settings: rocBLAS's handles and workspaces belong to streams.

use std::ptr::from_ref;
use std::sync::Arc;

use cuda_api::library_call::Target;
use parking_lot::Mutex;
use rocm_libraries::{BlasHandle, BlasModes, Queue};

use crate::driver::{self, Home};
use crate::export::Parameter;
use crate::handles::Handles;
use crate::prelude::*;

static HANDLES: Handles<Mutex<Settings>> = Handles::new(16);

#[derive(Clone, Copy)]
pub struct Settings {
    home: Home,
    pub stream: CUstream,
    pub pointer_mode: cublasPointerMode_t,
    pub atomics_mode: cublasAtomicsMode_t,
    pub math_mode: cublasMath_t,
    pub sm_count_target: i32,
    pub environment_mode: i32,
    pub emulation_strategy: cublasEmulationStrategy_t,
    pub special_values: cudaEmulationSpecialValuesSupport,
    pub mantissa_control: cudaEmulationMantissaControl,
    pub most_mantissa_bits: i32,
    pub mantissa_bit_offset: i32,
    /// An address on the device.
    pub mantissa_bit_count: usize,
}

/// A live handle, with its settings as they were when the call began. cuBLASLt's handles are the same thing.
#[derive(Clone)]
pub struct Blas {
    pub settings: Settings,
    shared: Arc<Mutex<Settings>>,
}

impl Parameter<cublasHandle_t> for Blas {
    unsafe fn take(handle: cublasHandle_t) -> Result<Self> {
        Self::find(handle.0)
    }
}

impl Parameter<cublasLtHandle_t> for Blas {
    unsafe fn take(handle: cublasLtHandle_t) -> Result<Self> {
        Self::find(handle.0)
    }
}

impl Blas {
    pub fn create() -> Result<usize> {
        Ok(HANDLES.insert(Mutex::new(Self::unlisted()?.settings)))
    }

    /// One with the default settings and the thread's context, that no program knows of.
    pub fn unlisted() -> Result<Self> {
        let home = Home::new()?;
        // Programs are ready for a failure here, and less so at their first product.
        ROCBLAS.load()?;
        let settings = Settings {
            home,
            stream: CUstream::NULL,
            pointer_mode: CUBLAS_POINTER_MODE_HOST,
            atomics_mode: CUBLAS_ATOMICS_NOT_ALLOWED,
            math_mode: CUBLAS_DEFAULT_MATH,
            sm_count_target: 0,
            environment_mode: 0,
            emulation_strategy: CUBLAS_EMULATION_STRATEGY_DEFAULT,
            special_values: CUDA_EMULATION_SPECIAL_VALUES_SUPPORT_DEFAULT,
            mantissa_control: CUDA_EMULATION_MANTISSA_CONTROL_DYNAMIC,
            most_mantissa_bits: 0,
            mantissa_bit_offset: 0,
            mantissa_bit_count: 0,
        };
        Ok(Self { settings, shared: Arc::new(Mutex::new(settings)) })
    }

    pub fn destroy(handle: usize) -> Result {
        HANDLES.remove(handle).map(|_| driver::give_back(Queue::give_back::<BlasHandle>))
    }

    fn find(handle: usize) -> Result<Self> {
        let shared = HANDLES.get(handle)?;
        let settings = *shared.lock();
        Ok(Self { settings, shared })
    }

    pub fn change(self, change: impl FnOnce(&mut Settings)) -> Result {
        change(&mut self.shared.lock());
        Ok(())
    }

    pub fn scalars_are_on_host(&self) -> bool {
        self.settings.pointer_mode == CUBLAS_POINTER_MODE_HOST
    }

    /// For a call whose scalars are ours, or are on the host whatever the mode.
    pub fn with_host_scalars(mut self) -> Self {
        self.settings.pointer_mode = CUBLAS_POINTER_MODE_HOST;
        self
    }

    /// For a call of cuBLASLt's, to which a handle of cuBLAS's lends none of its settings.
    pub fn lent(mut self, stream: CUstream, has_device_scalars: bool) -> Self {
        self.settings.stream = stream;
        self.settings.pointer_mode =
            if has_device_scalars { CUBLAS_POINTER_MODE_DEVICE } else { CUBLAS_POINTER_MODE_HOST };
        self.settings.math_mode = CUBLAS_DEFAULT_MATH;
        self
    }

    /// Takes a copy of a scalar if it is on the host.
    ///
    /// # Safety
    /// In that case the pointer must be null or lead to `size` bytes.
    pub unsafe fn scalar(&self, pointer: *const c_void, size: usize) -> Result<Scalar> {
        let mut value = [0; SCALAR_WORDS];
        ensure(!pointer.is_null() && size <= size_of_val(&value))?;
        if !self.scalars_are_on_host() {
            return Ok(Scalar::Device(pointer));
        }
        // SAFETY: the caller's promise, and the size fits.
        unsafe { value.as_mut_ptr().cast::<c_void>().copy_from_nonoverlapping(pointer, size) };
        Ok(Scalar::Host(value))
    }

    /// The stream, for work that goes to the driver directly.
    pub fn stream(&self) -> Result<CUstream> {
        self.settings.home.enter().map(|()| self.settings.stream)
    }

    /// Runs a routine of rocBLAS's in the stream's order. See [`driver::Work`] for what it may capture.
    pub fn submit(&self, routine: impl Fn(rocblas_handle) -> rocm_libraries::Result + 'static) -> Result {
        self.enqueue(false, Box::new(move |handle, _, _| Ok(routine(handle)?)))
    }

    /// The same for a routine that writes a scalar. If that is on the host, it is there when this returns.
    pub fn answer(&self, routine: impl Fn(rocblas_handle) -> rocm_libraries::Result + 'static) -> Result {
        self.enqueue(self.scalars_are_on_host(), Box::new(move |handle, _, _| Ok(routine(handle)?)))
    }

    /// The same for a routine that needs this many bytes of device memory while it runs.
    pub fn submit_with_scratch(
        &self,
        size: usize,
        routine: impl Fn(rocblas_handle, *mut c_void) -> rocm_libraries::Result + 'static,
    ) -> Result {
        self.enqueue(false, Box::new(move |handle, queue, _| Ok(routine(handle, queue.scratch(size)?)?)))
    }

    /// Runs kernels of ours in the stream's order. They need no handle of rocBLAS's, nor its workspace.
    pub fn pass(&self, work: impl Fn(&mut Queue, &Target) -> Result + 'static) -> Result {
        driver::enqueue(self.stream()?, false, Box::new(work))
    }

    /// The general form of `submit`. With `waits`, the routine has finished when this returns.
    pub fn enqueue(&self, waits: bool, routine: Routine) -> Result {
        let modes = self.modes();
        driver::enqueue(
            self.stream()?,
            waits,
            Box::new(move |queue, target| routine(queue.blas(modes)?, queue, target)),
        )
    }

    fn modes(&self) -> BlasModes {
        let Settings { atomics_mode, math_mode, .. } = self.settings;
        let has_atomics = atomics_mode == CUBLAS_ATOMICS_ALLOWED;
        let has_tf32 =
            math_mode.0 & !CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION.0 == CUBLAS_TF32_TENSOR_OP_MATH.0;
        BlasModes {
            scalars: if self.scalars_are_on_host() { rocblas_pointer_mode_host } else { rocblas_pointer_mode_device },
            atomics: if has_atomics { rocblas_atomics_allowed } else { rocblas_atomics_not_allowed },
            math: if has_tf32 { rocblas_xf32_xdl_math_op } else { rocblas_default_math },
        }
    }
}

type Routine = Box<dyn Fn(rocblas_handle, &mut Queue, &Target) -> Result>;

/// The largest is the five doubles of a modified rotation.
const SCALAR_WORDS: usize = 5;

/// A factor such as `alpha`, which a graph can use after the program's variable has gone.
#[derive(Clone, Copy)]
pub enum Scalar {
    Host([u64; SCALAR_WORDS]),
    Device(*const c_void),
}

impl Scalar {
    /// A value of at most 64 bits.
    pub fn from_bits(bits: impl Into<u64>) -> Self {
        Self::Host([bits.into(), 0, 0, 0, 0])
    }

    /// The bits of a value of at most 64, if it is on the host.
    pub fn bits(&self) -> Option<u64> {
        if let Self::Host([bits, ..]) = *self { Some(bits) } else { None }
    }

    /// For the types that rocBLAS sums in.
    pub fn one(ty: cudaDataType) -> Option<Self> {
        match ty {
            CUDA_R_16F => Some(Self::from_bits(half::f16::ONE.to_bits())),
            CUDA_R_32I => Some(Self::from_bits(1u32)),
            CUDA_R_32F | CUDA_C_32F => Some(Self::from_bits(1f32.to_bits())),
            CUDA_R_64F | CUDA_C_64F => Some(Self::from_bits(1f64.to_bits())),
            _ => None,
        }
    }

    /// Whether it is known to be, which one on the device never is.
    pub fn is_zero(&self) -> bool {
        matches!(self, Self::Host([0, 0, ..]))
    }

    pub fn pointer<T>(&self) -> *const T {
        match self {
            Self::Host(value) => from_ref(value).cast(),
            Self::Device(pointer) => pointer.cast(),
        }
    }
}
