from fastgsa._dependence.hsic import centered_gram_trace as centered_gram_trace
from fastgsa._dependence.xi.counts import partition_counts as partition_counts
from fastgsa._kernels.welford import Welford as Welford
from fastgsa._variance.finite_differences import finite_difference_batch as finite_difference_batch
