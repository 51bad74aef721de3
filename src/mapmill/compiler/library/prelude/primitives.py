"""Names for what the prelude cannot say in Python. The library registers each as "prelude.NAME"."""

from __future__ import annotations

from typing import Any

#: The default of an argument that may be left out.
MISSING: Any = object()

_PRIMITIVE: Any = None
add_member = around_match = as_float = as_text = as_tuple = each_type = _PRIMITIVE
empty_like = follows_set_order = forget_order = has_flat_keys = hypotenuse = _PRIMITIVE
is_json = is_list = is_mapping = is_set = is_text = is_tuple = joined_fields = _PRIMITIVE
json_text = members = mix_hash = new_container = same_item = shorten = sort_by = _PRIMITIVE
address_of = as_int = as_list = members_to_rank = unset = unsure = _PRIMITIVE
context_rounding = decimal_from_parts = decimal_parts = fixed_point_text = parse_decimal = _PRIMITIVE
drop_first = is_constant = is_overfull = new_deque = standard_tuple = to_change = _PRIMITIVE
as_array = by_element = dimensions = elements = holds_sequences = may_hold = _PRIMITIVE
nearest_whole = numpy_number = plain = sum_in_lanes = zero_of = _PRIMITIVE
