//! What a matmul's descriptor says of bias, activation and their gradients.

use super::descriptors::{Matmul, SCALE_TYPE, USUAL_TYPE};
use crate::blas::pass::Activation;
use crate::blas::product::{BiasGradient, Product, Summed};
use crate::blas::view::View;
use crate::prelude::*;

// An epilogue's number is made of these bits.
const RELU: u32 = CUBLASLT_EPILOGUE_RELU.0;
const BIAS: u32 = CUBLASLT_EPILOGUE_BIAS.0;
const GELU: u32 = CUBLASLT_EPILOGUE_GELU.0;
const AUXILIARY: u32 = CUBLASLT_EPILOGUE_RELU_AUX.0 & !RELU;
const RELU_GRADIENT: u32 = CUBLASLT_EPILOGUE_DRELU.0 & !AUXILIARY;
const GELU_GRADIENT: u32 = CUBLASLT_EPILOGUE_DGELU.0 & !AUXILIARY;

const ACTIVATIONS: [(u32, Activation); 4] = [
    (RELU, Activation::Relu),
    (GELU, Activation::Gelu),
    (RELU_GRADIENT, Activation::ReluGradient),
    (GELU_GRADIENT, Activation::GeluGradient),
];

const FLOATS: [cudaDataType; 4] = [CUDA_R_16F, CUDA_R_16BF, CUDA_R_32F, CUDA_R_64F];

/// The addresses may still be null, as they are in a search for an algorithm.
pub fn add(matmul: &Matmul, product: &mut Product) -> Result {
    // The default's bit means nothing beside others.
    let bits = matmul.word(CUBLASLT_MATMUL_DESC_EPILOGUE)? & !CUBLASLT_EPILOGUE_DEFAULT.0;
    if bits == 0 {
        return Ok(());
    }
    let (kind, types) = (cublasLtEpilogue_t(bits), product.types);
    ensure(kind.name().is_some())?;
    if !FLOATS.contains(&types.scalars) {
        return Err(Error::unsupported(format!("{kind:?} on {:?}", types.result)));
    }
    let activation = ACTIVATIONS.iter().find(|(bit, _)| bits & bit != 0);
    product.epilogue.activation = activation.map_or(Activation::Identity, |&(_, activation)| activation);
    if bits & AUXILIARY != 0 {
        product.epilogue.auxiliary = Some(auxiliary(matmul, product, bits & (RELU | RELU_GRADIENT) != 0)?);
    }
    let summed = match kind {
        CUBLASLT_EPILOGUE_BGRADA => Summed::RowsOfA,
        CUBLASLT_EPILOGUE_BGRADB => Summed::ColumnsOfB,
        CUBLASLT_EPILOGUE_DRELU_BGRAD | CUBLASLT_EPILOGUE_DGELU_BGRAD => Summed::RowsOfD,
        _ => {
            product.epilogue.bias = (bits & BIAS != 0).then(|| bias(matmul, product)).transpose()?;
            return Ok(());
        }
    };
    product.bias_gradient = Some(BiasGradient { summed, vector: bias(matmul, product)? });
    Ok(())
}

fn bias(matmul: &Matmul, Product { types, .. }: &Product) -> Result<View> {
    let usual = if types.result == CUDA_R_8I { types.scalars } else { types.result };
    let ty = match matmul.word(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE)? {
        SCALE_TYPE => types.scalars,
        given => ensure(given == USUAL_TYPE || given == usual.0).map(|()| usual)?,
    };
    let address = matmul.get(CUBLASLT_MATMUL_DESC_BIAS_POINTER)? as *const c_void;
    Ok(View::strided(address, ty, 0, matmul.number(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE)?))
}

fn auxiliary(matmul: &Matmul, product: &Product, is_mask: bool) -> Result<View> {
    let leading = matmul.number(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD)?;
    let stride = matmul.number(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE)?;
    let (ty, given) = (product.types.result, matmul.word(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE)?);
    let is_aligned = !is_mask || leading % 128 == 0 && stride % 128 == 0;
    ensure(leading >= product.sizes[0] && is_aligned && (is_mask || given == USUAL_TYPE || given == ty.0))?;
    if product.views[3].is_transposed {
        return Err(Error::unsupported("an auxiliary matrix for a result in row order"));
    }
    Ok(View::strided(matmul.get(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER)? as *const c_void, ty, leading, stride))
}
