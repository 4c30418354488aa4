"""Settings for a family with few objects, which say little of the next one."""

from dataclasses import replace

from partwise.detection.training.options import TrainingOptions

_ENOUGH = 60
"""Objects, from which the usual settings hold."""
_ENOUGH_FOR_A_RULE = 40
"""With fewer, a loose rule of suppression often gains AP by luck, and then counts objects twice.
It must gain much, or keep labelled neighbours that the usual rule would drop."""


def for_objects(options: TrainingOptions, count: int, backbone: bool) -> TrainingOptions:
    """The fewer there are, the more the copies vary, and the less the linear stage rejects."""
    doubt = max(1 - count / _ENOUGH, 0)

    def towards[Group](group: Group, **ends: float) -> Group:
        usual = {name: getattr(group, name) for name in ends}
        mixed = {name: type(own)(own + doubt * (ends[name] - own)) for name, own in usual.items()}
        return replace(group, **mixed)  # type: ignore[type-var]

    edges, latent = options.edges, options.latent
    if backbone:
        latent = replace(latent, cutoff_deviations=latent.backbone_cutoff_deviations)
    if doubt and backbone:  # Its head tightens boxes from five objects on; HOG's gains little.
        edges = towards(edges, crops_of_an_object=160, benefit_of_doubt=0.2)
        edges = replace(edges, least_objects=3, trusts=(0.7,))
    calibration = options.calibration
    if count < _ENOUGH_FOR_A_RULE:
        calibration = replace(calibration, gain_to_switch=0.05, most_charge=1)
    return replace(
        options,
        calibration=calibration,
        edges=edges,
        network=towards(options.network, hog_gain=2),
        copies=towards(options.copies, least_variety=1.1, stretch=0.9, octaves=0.55),
        latent=towards(latent, gate_deviations=5.2, cutoff_deviations=2.6, screened=0.99),
        kernel=towards(options.kernel, per_image=160, rigid_per_image=20),
    )
