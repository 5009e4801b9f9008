"""SDFG to scheduled SDFG, and DaCe's code for it. `machine` and `layout` import no DaCe."""
