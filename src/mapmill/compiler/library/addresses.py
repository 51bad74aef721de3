"""IPv4 addresses. Compiled code can take one's number, and test whether a constant network holds it."""

from __future__ import annotations

from ipaddress import IPv4Network

from mapmill.compiler.captures import Captured
from mapmill.compiler.emitter import Emitter
from mapmill.compiler.library.registry import function
from mapmill.compiler.types import Address, Value, static
from mapmill.kernels.ir import Condition


@function("prelude.address_of")
def _address_of(out: Emitter, number: Value) -> Value:
    return static(Address(out.integer(number)))


def is_in_network(out: Emitter, address: Address, network: Captured) -> Condition:
    written = out.known(out.member(network, "attribute", "with_prefixlen"), str)
    bounds = IPv4Network(written)
    return out.code.negate(
        out.code.outside(address.number - int(bounds.network_address), bounds.num_addresses)
    )
