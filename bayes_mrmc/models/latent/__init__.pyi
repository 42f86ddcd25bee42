from .fit import fit_latent as fit_latent
from .limits import latent_refusal as latent_refusal
from .priors import LatentPriors as LatentPriors
from .result import LatentFit as LatentFit
from .result import power_scaling as power_scaling
