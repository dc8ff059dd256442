"""PTX kernels that show how their grid was launched. fakes/cuda_kernels.c has CPU versions."""

_STORE_FOR_THIS_BLOCK = """
    ld.param.u64 address, [out];
    mov.u32 index, %ctaid.x;
    mad.wide.u32 address, index, 4, address;
    st.u32 [address], value;
    ret;
"""


def cluster_ranks(directive=""):
    """Each block stores its rank within its cluster."""
    return f""".version 7.8
.target sm_90
.address_size 64
.visible .entry cluster_ranks(.param .u64 out) {directive} {{
    .reg .u32 value, index;
    .reg .u64 address;
    mov.u32 value, %cluster_ctarank;
    {_STORE_FOR_THIS_BLOCK}
}}
"""


# Each block, of one thread, waits until all have arrived and then stores their number. That ends
# only if all blocks run at once.
COUNT_BLOCKS = f""".version 6.0
.target sm_60
.address_size 64
.visible .entry count_blocks(.param .u64 out, .param .u64 counter) {{
    .reg .u32 value, index, blocks;
    .reg .u64 address;
    .reg .pred is_early;
    ld.param.u64 address, [counter];
    mov.u32 blocks, %nctaid.x;
    atom.add.u32 value, [address], 1;
WAIT:
    ld.volatile.u32 value, [address];
    setp.lt.u32 is_early, value, blocks;
    @is_early bra WAIT;
    {_STORE_FOR_THIS_BLOCK}
}}
"""
