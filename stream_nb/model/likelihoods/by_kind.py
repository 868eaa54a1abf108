"""The likelihoods. To add one, write its module, and name it here and in the settings' kinds."""

from collections.abc import Callable

from stream_nb.model.likelihoods.binned import Binned
from stream_nb.model.likelihoods.discrete import Amounts, Bernoulli, Categorical, Complement, Multinomial
from stream_nb.model.likelihoods.estimates import Estimates, Likelihood
from stream_nb.model.likelihoods.gaussian import Gaussian
from stream_nb.model.likelihoods.kernel import Kernel

LIKELIHOODS: dict[str, Callable[[Estimates], Likelihood]] = {
    "gaussian": Gaussian,
    "kernel": Kernel,
    "binned": Binned,
    "counts": Amounts,
    "categorical": Categorical,
    "key": Categorical,
    "text": Multinomial,
    "bernoulli": Bernoulli,
    "complement": Complement,
}
