//! A GPU's model as a task file spells it, and as a cluster labels its nodes.

use serde_json::{Value as Json, json};

/// A model that is not here is its own label.
const LABELS: [(&str, &str); 20] = [
    ("A10", "nvidia-a10"),
    ("A10G", "nvidia-a10g"),
    ("A100", "nvidia-tesla-a100"),
    ("A100G", "nvidia-a100g"),
    ("A100_80G", "nvidia-a100-80gb"),
    ("H100", "nvidia-tesla-h100"),
    ("K80", "nvidia-tesla-k80"),
    ("L4", "nvidia-l4"),
    ("L4_VWS", "nvidia-l4-vws"),
    ("L40s", "nvidia-l40s"),
    ("M60", "nvidia-tesla-m60"),
    ("P4", "nvidia-tesla-p4"),
    ("P100", "nvidia-tesla-p100"),
    ("RTX_PRO_4500", "nvidia-rtx-pro-4500"),
    ("RTX_PRO_6000", "nvidia-rtx-pro-6000"),
    ("T4", "nvidia-tesla-t4"),
    ("V100", "nvidia-tesla-v100"),
    ("V5E", "tpu-v5-lite-podslice"),
    ("V5P", "tpu-v5p-slice"),
    ("V6E", "tpu-v6e-slice"),
];

/// By how a label starts. The rest are NVIDIA's.
const CLASSES: [(&str, &str); 5] = [
    ("tpu-", "GOOGLE_TPU"),
    ("Inf", "AMAZON_NEURON"),
    ("Trn", "AMAZON_NEURON"),
    ("MI", "AMD_GPU"),
    ("Gaudi", "HABANA_GAUDI"),
];

/// Flyte's `GPUAccelerator`.
pub(super) fn of_model(model: &str) -> Json {
    let known = LABELS.iter().find(|(name, _)| name.eq_ignore_ascii_case(&model.replace(' ', "_")));
    let label = known.map_or(model, |(_, label)| label);
    let class = CLASSES.iter().find(|(start, _)| label.starts_with(start)).map(|(_, class)| class);
    json!({"device": label, "deviceClass": class})
}

pub(super) fn model_of(label: &str) -> &str {
    LABELS.iter().find(|(_, known)| *known == label).map_or(label, |(model, _)| model)
}
