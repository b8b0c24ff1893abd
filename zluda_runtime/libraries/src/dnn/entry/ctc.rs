//! The loss of connectionist temporal classification.

use super::common::*;
use crate::dnn::ops::ctc::{Ctc, Labels};

#[derive(Clone, Default)]
pub struct Loss {
    ty: cudnnDataType_t,
    normalization: cudnnLossNormalizationMode_t,
    gradients: cudnnCTCGradMode_t,
    /// The most labels of a sequence, if the program has said.
    longest: Option<usize>,
}

descriptor!(Loss: cudnnCTCLossDescriptor_t, cudnnCreateCTCLossDescriptor, cudnnDestroyCTCLossDescriptor);

impl Loss {
    fn of(&self, scores: Tensor, gradients: Option<Tensor>, costs: usize, labels: Labels) -> Ctc {
        let applies_softmax = self.normalization == CUDNN_LOSS_NORMALIZATION_SOFTMAX;
        let skips_impossible = self.gradients == CUDNN_CTC_SKIP_OOB_GRADIENTS;
        Ctc { scores, gradients, costs, labels, applies_softmax, skips_impossible }
    }

    fn on_device(&self, lists: [usize; 3]) -> Labels {
        Labels::Device { lists, longest: self.longest.unwrap_or(usize::MAX) }
    }

    fn workspace(&self, of_scores: Layout, labels: Labels) -> Result<usize> {
        let scores = of_scores.tensor()?;
        Pass::measure(|pass| self.of(scores, Some(scores), 0, labels).run(pass))
    }
}

fn on_host(of_scores: &Layout, labels: Integers, lengths: Integers, inputs: Integers) -> Result<Labels> {
    let batch = *of_scores.shape()?.sizes().get(1).ok_or(Error::InvalidValue)?;
    let lengths = lengths.read(batch, 0)?;
    Ok(Labels::Host([labels.read(lengths.iter().sum::<usize>(), 0)?, lengths, inputs.read(batch, 0)?]))
}

pub fn cudnnSetCTCLossDescriptor_v9(
    slot: Slot<Loss>,
    ty: cudnnDataType_t,
    normalization: cudnnLossNormalizationMode_t,
    gradients: cudnnCTCGradMode_t,
    longest: i32,
) -> Result {
    known!(ty, normalization, gradients)?;
    slot.set(Loss { ty, normalization, gradients, longest: Some(at_least(0, longest)?) })
}

/// The older enumerators for the gradients have the numbers of the newer.
pub fn cudnnSetCTCLossDescriptor_v8(
    slot: Slot<Loss>,
    ty: cudnnDataType_t,
    normalization: cudnnLossNormalizationMode_t,
    gradients: cudnnNanPropagation_t,
    longest: i32,
) -> Result {
    cudnnSetCTCLossDescriptor_v9(slot, ty, normalization, cudnnCTCGradMode_t(gradients.0), longest)
}

pub fn cudnnSetCTCLossDescriptorEx(
    slot: Slot<Loss>,
    ty: cudnnDataType_t,
    normalization: cudnnLossNormalizationMode_t,
    gradients: cudnnNanPropagation_t,
) -> Result {
    known!(ty, normalization, gradients)?;
    slot.set(Loss { ty, normalization, gradients: cudnnCTCGradMode_t(gradients.0), longest: None })
}

pub fn cudnnSetCTCLossDescriptor(slot: Slot<Loss>, ty: cudnnDataType_t) -> Result {
    cudnnSetCTCLossDescriptorEx(slot, ty, CUDNN_LOSS_NORMALIZATION_NONE, CUDNN_NOT_PROPAGATE_NAN)
}

pub fn cudnnGetCTCLossDescriptor_v9(
    it: Loss,
    ty: Option<Out<cudnnDataType_t>>,
    normalization: Option<Out<cudnnLossNormalizationMode_t>>,
    gradients: Option<Out<cudnnCTCGradMode_t>>,
    longest: Option<Out<i32>>,
) -> Result {
    give!(
        ty = it.ty,
        normalization = it.normalization,
        gradients = it.gradients,
        longest = it.longest.unwrap_or(0) as i32
    )
}

pub fn cudnnGetCTCLossDescriptor_v8(
    it: Loss,
    ty: Option<Out<cudnnDataType_t>>,
    normalization: Option<Out<cudnnLossNormalizationMode_t>>,
    gradients: Option<Out<cudnnNanPropagation_t>>,
    longest: Option<Out<i32>>,
) -> Result {
    gradients.inspect(|gradients| gradients.set(cudnnNanPropagation_t(it.gradients.0)));
    cudnnGetCTCLossDescriptor_v9(it, ty, normalization, None, longest)
}

pub fn cudnnGetCTCLossDescriptorEx(
    it: Loss,
    ty: Option<Out<cudnnDataType_t>>,
    normalization: Option<Out<cudnnLossNormalizationMode_t>>,
    gradients: Option<Out<cudnnNanPropagation_t>>,
) -> Result {
    cudnnGetCTCLossDescriptor_v8(it, ty, normalization, gradients, None)
}

pub fn cudnnGetCTCLossDescriptor(it: Loss, ty: Out<cudnnDataType_t>) -> Result {
    ty.give(it.ty)
}

#[rustfmt::skip]
pub fn cudnnGetCTCLossWorkspaceSize(
    _: Dnn, of_scores: Layout, _: Maybe<Layout>, labels: Integers, lengths: Integers, inputs: Integers,
    _: cudnnCTCLossAlgo_t, it: Loss, bytes: Out<usize>,
) -> Result {
    bytes.give(it.workspace(of_scores, on_host(&of_scores, labels, lengths, inputs)?)?)
}

#[rustfmt::skip]
pub fn cudnnGetCTCLossWorkspaceSize_v8(
    _: Dnn, _: cudnnCTCLossAlgo_t, it: Loss, of_scores: Layout, _: Maybe<Layout>, bytes: Out<usize>,
) -> Result {
    bytes.give(it.workspace(of_scores, it.on_device([0; 3]))?)
}

#[rustfmt::skip]
pub fn cudnnCTCLoss(
    dnn: Dnn, of_scores: Layout, scores: Memory, labels: Integers, lengths: Integers, inputs: Integers, costs: Memory,
    of_gradients: Maybe<Layout>, gradients: Maybe<Memory>, algorithm: cudnnCTCLossAlgo_t, it: Loss,
    workspace: *mut c_void, bytes: usize,
) -> Result {
    let labels = known!(algorithm).and_then(|()| on_host(&of_scores, labels, lengths, inputs))?;
    let ctc = it.of(of_scores.at(scores)?, of_gradients.at(gradients)?, costs.0, labels);
    dnn.submit_in(Buffer::new(workspace, bytes), move |pass| ctc.run(pass))
}

#[rustfmt::skip]
pub fn cudnnCTCLoss_v8(
    dnn: Dnn, algorithm: cudnnCTCLossAlgo_t, it: Loss, of_scores: Layout, scores: Memory,
    labels: Maybe<Memory>, lengths: Memory, inputs: Memory, costs: Memory,
    of_gradients: Maybe<Layout>, gradients: Maybe<Memory>, bytes: usize, workspace: *mut c_void,
) -> Result {
    known!(algorithm)?;
    // There may be no labels at all.
    let labels = it.on_device([labels.0.map_or(0, |labels| labels.0), lengths.0, inputs.0]);
    let ctc = it.of(of_scores.at(scores)?, of_gradients.at(gradients)?, costs.0, labels);
    dnn.submit_in(Buffer::new(workspace, bytes), move |pass| ctc.run(pass))
}
