"""A pytest plugin that lets ICON4Py's stencil tests be collected with mixed precision.

Their fixtures import these modules, which no stencil test runs and GT4Py's front end then rejects.
"""

import sys
from unittest import mock

for name in (
    "atmosphere.dycore.solve_nonhydro",
    "atmosphere.dycore.velocity_advection",
    "common.metrics.metric_fields",
    "common.metrics.metrics_factory",
    "common.metrics.reference_atmosphere",
):
    sys.modules[f"icon4py.model.{name}"] = mock.MagicMock()
