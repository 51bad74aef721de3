"""The part of the library that is written in plain Python, and compiled as the user's own code is.

Nothing here is ever run by the interpreter. Each function does what its namesake in CPython does, in the same
order, or calls `unsure`. `list_pop` is the method `pop` of lists, and so on; `EXPORTS` names the functions.
"""

from __future__ import annotations

import math
import sys
from datetime import timedelta
from typing import Any

MISSING: Any = object()
_SUM_IS_COMPENSATED = sys.version_info >= (3, 12)
_INTEGERS_ARE_COMPENSATED = sys.version_info >= (3, 14)
_RADIANS_PER_DEGREE, _DEGREES_PER_RADIAN = math.pi / 180.0, 180.0 / math.pi

#: These are written by other modules of the library, which register them as "prelude.NAME".
_PRIMITIVE: Any = None
add_member = around_match = as_float = as_text = as_tuple = each_type = _PRIMITIVE
empty_like = follows_set_order = forget_order = has_flat_keys = hypotenuse = _PRIMITIVE
is_json = is_list = is_mapping = is_set = is_text = is_tuple = joined_fields = _PRIMITIVE
json_text = members = mix_hash = new_container = same_item = shorten = sort_by = _PRIMITIVE
as_int = as_list = members_to_rank = unset = unsure = _PRIMITIVE

EXPORTS = {
    "builtins": "all any dict.fromkeys divmod frozenset list max min set sorted sum tuple",
    "bisect": "bisect_left bisect_right insort",
    "collections": "Counter OrderedDict",
    "functools": "reduce",
    "heapq": "heapify heappop heappush heappushpop heapreplace nlargest nsmallest",
    "itertools": "accumulate chain chain.from_iterable combinations groupby islice pairwise permutations"
    " product",
    "json": "dumps",
    "math": "degrees dist fabs gcd hypot isinf isnan prod radians",
    "statistics": "mean median",
}

# Numbers


def sum_(items: Any, /, start: Any = 0) -> Any:
    if isinstance(start, (str, bool)):  # CPython refuses text, and adds more roughly after a bool.
        unsure("a sum that starts with text or a bool is not compiled")
    total, lost, has_left_floats = start, 0.0, False
    for item in items:
        if _SUM_IS_COMPENSATED and isinstance(total, float):
            if isinstance(item, float) or (_INTEGERS_ARE_COMPENSATED and isinstance(item, int)):
                added = total + item
                lost += (
                    (total - added) + item if abs(total) >= abs(as_float(item)) else (item - added) + total
                )
                total = added
                continue
            has_left_floats = not isinstance(item, int)
        if has_left_floats:
            unsure("it adds floats and other things")
        total = total + item
    return total + lost if isinstance(total, float) and lost and math.isfinite(lost) else total


def prod_(items: Any, /) -> Any:
    product = 1
    for item in items:
        product = product * item
    return product


def float_divmod(x: Any, y: Any) -> Any:
    rest = math.fmod(x, y)
    quotient = (x - rest) / y
    if not rest:
        rest = math.copysign(0.0, y)
    elif (y < 0) != (rest < 0):
        rest, quotient = rest + y, quotient - 1.0
    whole = float(math.floor(quotient))
    return (whole + 1.0 if quotient - whole > 0.5 else whole) if quotient else math.copysign(0.0, x / y), rest


def divmod_(x: Any, y: Any, /) -> Any:
    if not isinstance(x, (int, float, timedelta)):
        raise TypeError
    return x // y, x % y


def integer_power(base: Any, exponent: Any) -> Any:
    if exponent > 64:
        unsure("an integer does not fit 64 bits")
    power = 1
    for _ in range(exponent):
        power *= base
    return power


def absolute(span: Any) -> Any:
    return -span if span.days < 0 else span


def gcd_(a: Any, b: Any, /) -> Any:
    a, b = abs(a >> 0), abs(b >> 0)
    while b:
        a, b = b, a % b
    return a


def fabs_(x: Any, /) -> Any:
    return abs(as_float(x))


def isnan_(x: Any, /) -> Any:
    return as_float(x) != as_float(x)


def isinf_(x: Any, /) -> Any:
    return abs(as_float(x)) == math.inf


def radians_(x: Any, /) -> Any:
    return as_float(x) * _RADIANS_PER_DEGREE


def degrees_(x: Any, /) -> Any:
    return as_float(x) * _DEGREES_PER_RADIAN


def hypot_(*sides: Any) -> Any:
    return hypotenuse([as_float(side) for side in sides])


def dist_(p: Any, q: Any, /) -> Any:
    if len(p) != len(q):
        raise ValueError
    return hypotenuse([as_float(a) - as_float(b) for a, b in zip(p, q)])


def mean_(data: Any) -> Any:
    total = count = 0
    for item in data:
        if not isinstance(item, int):
            unsure("statistics.mean is compiled only for integers")
        total, count = total + as_int(item), count + 1
    if not count:
        unsure("it raises StatisticsError")
    return total / count if total % count else total // count


def is_in_range(number: Any, start: Any, stop: Any, step: Any) -> Any:
    return (start <= number < stop if step > 0 else stop < number <= start) and not (number - start) % step


def median_(data: Any) -> Any:
    data = sorted(data)
    if not data:
        unsure("it raises StatisticsError")
    middle = len(data) // 2
    return data[middle] if len(data) % 2 else (data[middle - 1] + data[middle]) / 2


# Searching and sorting


def _extreme(items: Any, key: Any, default: Any, is_greatest: Any) -> Any:
    best = best_rank = unset()
    is_first = True
    for item in members_to_rank(items) if key is None else items:
        rank = item if key is None else key(item)
        if is_first or (rank > best_rank if is_greatest else rank < best_rank):
            best, best_rank, is_first = item, rank, False
    if is_first:
        if default is MISSING:
            raise ValueError
        return default
    return best


def max_(first: Any, /, *others: Any, key: Any = None, default: Any = MISSING) -> Any:
    if others and default is not MISSING:
        raise TypeError
    if len(others) == 1 and key is None:
        return others[0] if others[0] > first else first
    return _extreme((first, *others) if others else first, key, default, True)


def min_(first: Any, /, *others: Any, key: Any = None, default: Any = MISSING) -> Any:
    if others and default is not MISSING:
        raise TypeError
    if len(others) == 1 and key is None:
        return others[0] if others[0] < first else first
    return _extreme((first, *others) if others else first, key, default, False)


def any_(items: Any, /) -> Any:
    for item in members(items):
        if item:
            return True
    return False


def all_(items: Any, /) -> Any:
    for item in members(items):
        if not item:
            return False
    return True


def has_item(items: Any, wanted: Any) -> Any:
    for item in items:
        if same_item(item, wanted):
            return True
    return False


def reduce_(function: Any, items: Any, initial: Any = MISSING, /) -> Any:
    total, is_first = unset() if initial is MISSING else initial, initial is MISSING
    for item in items:
        total, is_first = item if is_first else function(total, item), False
    if is_first:
        raise TypeError
    return total


def list_sort(items: Any, *, key: Any = None, reverse: Any = False) -> None:
    if key is None:
        _sort(items, items, reverse)
        return
    # As in CPython, the key function finds the list empty.
    held = list(items)
    shorten(items, 0)
    try:
        keys = [key(item) for item in held]
    except BaseException:
        unsure("a key function raises an exception")
    if items:
        unsure("a key function changes the list")
    for item in held:
        items.append(item)
    _sort(items, keys, reverse)


def _sort(items: Any, keys: Any, reverse: Any) -> None:
    if has_flat_keys(keys):
        sort_by(items, keys, reverse)
    else:
        _merge_sort(items, keys, reverse >> 0)


def _merge_sort(items: Any, keys: Any, is_reversed: Any) -> None:
    count, width = len(items), 1
    if not all(same_item(key, key) for key in keys):
        unsure("it sorts a value that differs from itself")
    order, merged = list(range(count)), list(range(count))
    while width < count:
        for start in range(0, count, 2 * width):
            left, right = start, min(start + width, count)
            middle, stop = right, min(start + 2 * width, count)
            for place in range(start, stop):
                is_right = left == middle
                if not is_right and right < stop:
                    low, high = (order[left], order[right]) if is_reversed else (order[right], order[left])
                    is_right = keys[low] < keys[high]
                merged[place] = order[right] if is_right else order[left]
                left, right = left + (not is_right), right + is_right
        order, merged, width = merged, order, 2 * width
    for place, item in enumerate([items[place] for place in order]):
        items[place] = item


def sorted_(items: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    result = list(members(items) if key is None else items)
    _sort(result, result if key is None else [key(item) for item in result], reverse)
    return result


def nlargest_(n: Any, iterable: Any, key: Any = None) -> Any:
    if n < 1:
        unsure("it asks for no items")
    return sorted(iterable, key=key, reverse=True)[:n]


def nsmallest_(n: Any, iterable: Any, key: Any = None) -> Any:
    if n < 1:
        unsure("it asks for no items")
    return sorted(iterable, key=key)[:n]


def _bisect(items: Any, wanted: Any, is_right: Any) -> Any:
    low, high = 0, len(items)
    while low < high:
        middle = (low + high) // 2
        if wanted < items[middle] if is_right else not items[middle] < wanted:
            high = middle
        else:
            low = middle + 1
    return low


def bisect_left_(a: Any, x: Any) -> Any:
    return _bisect(a, x, False)


def bisect_right_(a: Any, x: Any) -> Any:
    return _bisect(a, x, True)


def insort_(a: Any, x: Any) -> None:
    a.insert(_bisect(a, x, True), x)


def _sift_towards_root(heap: Any, start: Any, place: Any) -> None:
    while place > start and heap[place] < heap[parent := (place - 1) >> 1]:
        heap[place], heap[parent], place = heap[parent], heap[place], parent


def _sift_towards_leaves(heap: Any, start: Any) -> None:
    place = start
    while (child := 2 * place + 1) < len(heap):
        if child + 1 < len(heap) and not heap[child] < heap[child + 1]:
            child += 1
        heap[place], heap[child], place = heap[child], heap[place], child
    _sift_towards_root(heap, start, place)


def heappush_(heap: Any, item: Any, /) -> None:
    as_list(heap).append(item)
    _sift_towards_root(heap, 0, len(heap) - 1)


def heapreplace_(heap: Any, item: Any, /) -> Any:
    least, heap[0] = as_list(heap)[0], item
    _sift_towards_leaves(heap, 0)
    return least


def heappop_(heap: Any, /) -> Any:
    last = as_list(heap).pop()
    return heapreplace_(heap, last) if heap else last


def heappushpop_(heap: Any, item: Any, /) -> Any:
    return heapreplace_(heap, item) if as_list(heap) and heap[0] < item else item


def heapify_(heap: Any, /) -> None:
    for start in range(len(as_list(heap)) // 2 - 1, -1, -1):
        _sift_towards_leaves(heap, start)


# Lists


def list_(items: Any = MISSING, /) -> Any:
    return [] if items is MISSING else [item for item in items]


def tuple_(items: Any = (), /) -> Any:
    return items if is_tuple(items) else as_tuple(list(items))


def slice_of_tuple(items: Any, start: Any, stop: Any, step: Any) -> Any:
    return as_tuple(slice_of_list(items, start, stop, step))


def concatenated_tuples(first: Any, second: Any) -> Any:
    return as_tuple(concatenated(first, second))


def repr_of_tuple(items: Any) -> Any:
    return "(" + ", ".join([repr(item) for item in items]) + (",)" if len(items) == 1 else ")")


def mixed_hashes(items: Any) -> Any:
    hashed = 0
    for item in items:
        hashed = mix_hash(hashed, item)
    return hashed


def spread_zip(rows: Any) -> Any:
    table = [as_list(row) if is_list(row) else list(row) for row in list(rows)]
    sizes = [len(row) for row in table]
    return (_column(table, sizes, place) for place in range(min(sizes, default=0)))


def _column(table: Any, sizes: Any, place: Any) -> Any:
    if any(len(row) != size for row, size in zip(table, sizes)):
        unsure("a list changes its length during a loop over it")
    return as_tuple([row[place] for row in table])


def spread_chain(parts: Any) -> Any:
    return from_iterable_(list(parts))


def spread_union(first: Any, others: Any) -> Any:
    result = set_copy(first)
    for other in others:
        set_update(result, other)
    return result


def list_of_texts(items: Any) -> Any:
    return [as_text(item) for item in list(items)]


def list_copy(items: Any) -> Any:
    return list(items)


def list_extend(items: Any, more: Any, /) -> None:
    if is_list(more):
        more = list(more)  # It may be the same list.
    for item in more:
        items.append(item)


def list_pop(items: Any, place: Any = -1, /) -> Any:
    item = items[place]
    for later in range(place % len(items) + 1, len(items)):
        items[later - 1] = items[later]
    shorten(items, len(items) - 1)
    return item


def list_insert(items: Any, place: Any, item: Any, /) -> None:
    place = max(place + len(items), 0) if as_int(place) < 0 else min(place, len(items))
    items.append(item)
    for later in range(len(items) - 1, place, -1):
        items[later] = items[later - 1]
    items[place] = item


def list_index(items: Any, wanted: Any, /) -> Any:
    for place, item in enumerate(items):
        if same_item(item, wanted):
            return place
    raise ValueError


def list_remove(items: Any, wanted: Any, /) -> None:
    items.pop(items.index(wanted))


def list_count(items: Any, wanted: Any, /) -> Any:
    return sum(1 for item in items if same_item(item, wanted))


def list_reverse(items: Any) -> None:
    for place in range(len(items) // 2):
        items[place], items[~place] = items[~place], items[place]


def list_clear(items: Any) -> None:
    shorten(items, 0)


def concatenated(first: Any, second: Any) -> Any:
    result = list(first)
    for item in second:
        result.append(item)
    return result


def repeated(items: Any, times: Any) -> Any:
    return [item for _ in range(times) for item in items]


def repeated_tuple(items: Any, times: Any) -> Any:
    return as_tuple(repeated(items, times))


def _slice_bound(bound: Any, default: Any, length: Any, least: Any) -> Any:
    if bound is None:
        return default
    return max(bound + length, least) if bound >> 0 < 0 else min(bound, length + least)


def slice_of_list(items: Any, start: Any, stop: Any, step: Any) -> Any:
    length, step = len(items), 1 if step is None else step >> 0
    first, last, least = (0, length, 0) if step > 0 else (length - 1, -1, -1)
    places = range(_slice_bound(start, first, length, least), _slice_bound(stop, last, length, least), step)
    return [items[place] for place in places]


def set_slice(items: Any, start: Any, stop: Any, new: Any) -> None:
    length = len(items)
    start, stop = _slice_bound(start, 0, length, 0), _slice_bound(stop, length, length, 0)
    new, rest = list(new), items[max(start, stop) :]
    if len(items) != length:
        unsure("a list changes while a slice of it is set")
    shorten(items, start)
    for item in new:
        items.append(item)
    for item in rest:
        items.append(item)


def equal_lists(first: Any, second: Any) -> Any:
    return len(first) == len(second) and all(same_item(a, b) for a, b in zip(first, second))


def first_difference(first: Any, second: Any) -> Any:
    """Two things that are ordered as the lists are."""
    for a, b in zip(first, second):
        if not same_item(a, b):
            return a, b
    return len(first), len(second)


# Dicts and sets


def dict_update(table: Any, more: Any = (), /) -> None:
    if is_mapping(more):
        for key, value in more.items():
            table[key] = value
    else:
        for key, value in more:
            table[key] = value


def dict_spread(table: Any, more: Any) -> None:
    if not is_mapping(more):
        raise TypeError
    dict_update(table, more)


def fromkeys_(keys: Any, value: Any = None, /) -> Any:
    return {key: value for key in keys}


def dict_(items: Any = (), /) -> Any:
    dict_update(table := {}, items)  # type: ignore[var-annotated]
    return table


def OrderedDict_(items: Any = (), /) -> Any:
    dict_update(table := new_container("OrderedDict"), items)
    return table


def dict_copy(table: Any) -> Any:
    dict_update(copy := empty_like(table), table)
    return copy


def dict_setdefault(table: Any, key: Any, default: Any = None, /) -> Any:
    if key not in table:
        table[key] = default
    return table[key]


def dict_clear(table: Any) -> None:
    for key in list(table):
        del table[key]


def equal_dicts(first: Any, second: Any) -> Any:
    return len(first) == len(second) and all(
        k in second and same_item(v, second[k]) for k, v in first.items()
    )


def Counter_(items: Any = (), /) -> Any:
    counter_update(counts := new_container("Counter"), items)
    return counts


def counter_update(counts: Any, items: Any, /) -> None:
    if not is_mapping(items):
        for item in items:
            counts[item] = counts.get(item, 0) + 1
    elif counts:
        for item, count in items.items():
            counts[item] = count + counts.get(item, 0)
    else:
        dict_update(counts, items)


def counter_subtract(counts: Any, items: Any, /) -> None:
    if is_mapping(items):
        for item, count in items.items():
            counts[item] -= count
    else:
        for item in items:
            counts[item] -= 1


def counter_elements(counts: Any) -> Any:
    return (item for item, count in counts.items() for _ in range(count))


def combined_counts(first: Any, second: Any, adds: Any) -> Any:
    result = empty_like(first)
    for item, count in first.items():
        if (total := count + second[item] if adds else count - second[item]) > 0:
            result[item] = total
    for item, count in second.items():
        if item not in first and (count > 0 if adds else count < 0):
            result[item] = count if adds else 0 - count
    return result


def change_counts(counts: Any, more: Any, adds: Any) -> Any:
    for item, count in list(more.items()):
        counts[item] = counts[item] + count if adds else counts[item] - count
    for item in [item for item, count in counts.items() if not count > 0]:
        del counts[item]
    return counts


def counter_most_common(counts: Any, n: Any = None) -> Any:
    if n is not None and as_int(n) < 1:
        return []
    ranked = sorted(counts.items(), key=lambda pair: pair[1], reverse=True)
    return ranked if n is None else ranked[:n]


def counter_total(counts: Any) -> Any:
    return sum(counts.values())


def set_update(target: Any, items: Any, /) -> None:
    if is_set(items) or is_mapping(items):
        forget_order(target)
    for item in members(items):
        add_member(target, item)


def set_(items: Any = (), /) -> Any:
    set_update(result := new_container("set"), items)
    return result


def frozenset_(items: Any = (), /) -> Any:
    set_update(result := new_container("frozenset"), items)
    return result


def set_copy(source: Any) -> Any:
    set_update(result := empty_like(source), source)
    return result


def set_union(first: Any, second: Any, /) -> Any:
    set_update(result := set_copy(first), second)
    return result


def _in_order_if_it_shows(items: Any) -> Any:
    return items if follows_set_order() else members(items)


def _add_common(result: Any, items: Any, others: Any) -> None:
    for item in _in_order_if_it_shows(items):
        if item in others:
            add_member(result, item)
            if len(result) == len(others):  # CPython takes no more from an iterator.
                return


def set_intersection(first: Any, second: Any, /) -> Any:
    result = empty_like(first)
    if is_set(second) and len(second) > len(first):
        _add_common(result, first, second)
    else:
        _add_common(result, second, first)
    if is_set(second) and len(result) == len(first) == len(second):
        forget_order(result)  # If they are the same set, CPython copies it.
    return result


def set_difference(first: Any, second: Any, /) -> Any:
    result, others = empty_like(first), second if is_set(second) else set(second)
    if not is_set(second) or len(first) >> 2 > len(others):
        forget_order(result)
    for item in _in_order_if_it_shows(first):
        if item not in others:
            add_member(result, item)
    return result


def set_symmetric_difference(first: Any, second: Any, /) -> Any:
    others = set(second)
    return set_union(set_difference(first, others), set_difference(others, first))


def set_clear(target: Any) -> None:
    forget_order(target)
    for item in list(members(target)):
        target.remove(item)


def set_difference_update(target: Any, items: Any, /) -> None:
    forget_order(target)
    for item in list(members(items)):
        target.discard(item)


def set_intersection_update(target: Any, items: Any, /) -> None:
    common = set_intersection(target, items)
    set_clear(target)
    set_update(target, common)


def set_symmetric_difference_update(target: Any, items: Any, /) -> None:
    result = set_symmetric_difference(target, items)
    set_clear(target)
    set_update(target, result)


def set_issubset(first: Any, second: Any, /) -> Any:
    if not is_set(second):
        return len(set_intersection(first, second)) == len(first)
    return all(item in second for item in members(first))


def set_issuperset(first: Any, second: Any, /) -> Any:
    return all(item in first for item in members(second))


def set_isdisjoint(first: Any, second: Any, /) -> Any:
    return not any(item in first for item in members(second))


def equal_sets(first: Any, second: Any) -> Any:
    return len(first) == len(second) and set_issubset(first, second)


# Iterators


def chain_(first: Any, second: Any, third: Any = (), /) -> Any:
    yield from first
    yield from second
    yield from third


def _accumulate(items: Any, function: Any, initial: Any) -> Any:
    total, is_first = unset() if initial is None else initial, initial is None
    if not is_first:
        yield total
    for item in items:
        total = item if is_first else total + item if function is None else function(total, item)
        is_first = False
        yield total


def accumulate_(iterable: Any, func: Any = None, *, initial: Any = None) -> Any:
    return _accumulate(iter(iterable), func, initial)


def from_iterable_(parts: Any, /) -> Any:
    return (item for part in parts for item in part)


def _islice(items: Any, start: Any, stop: Any) -> Any:
    if stop is None or max(start, stop) > 0:
        for place, item in enumerate(items):
            if place >= start and (stop is None or place < stop):
                yield item
            if stop is not None and place + 1 >= max(start, stop):
                return


def islice_(items: Any, first: Any, stop: Any = MISSING, /) -> Any:
    start, stop = (0, first) if stop is MISSING else (first, stop)
    if start >> 0 < 0 or (stop is not None and stop >> 0 < 0):
        raise ValueError
    return _islice(iter(items), start, stop)


def _pairwise(items: Any) -> Any:
    previous = unset()
    is_first = True
    for item in items:
        if not is_first:
            yield previous, item
        previous, is_first = item, False


def pairwise_(items: Any, /) -> Any:
    return _pairwise(iter(items))


def combinations_(iterable: Any, r: Any) -> Any:
    pool = list(iterable)
    n = len(pool)
    if as_int(r) == 2:
        return ((pool[i], pool[j]) for i in range(n) for j in range(i + 1, n))
    if r != 3:
        unsure("only combinations of two or three are compiled")
    return ((pool[i], pool[j], pool[k]) for i in range(n) for j in range(i + 1, n) for k in range(j + 1, n))


def permutations_(iterable: Any, r: Any) -> Any:
    pool = list(iterable)
    n = len(pool)
    if as_int(r) == 2:
        return ((pool[i], pool[j]) for i in range(n) for j in range(n) if i != j)
    if r != 3:
        unsure("only permutations of two or three are compiled")
    places = ((i, j, k) for i in range(n) for j in range(n) for k in range(n) if i != j != k != i)
    return ((pool[i], pool[j], pool[k]) for i, j, k in places)


def product_(first: Any, second: Any = MISSING, third: Any = MISSING, /, *, repeat: Any = 1) -> Any:
    xs = list(first)
    if as_int(repeat) == 2 and second is MISSING:
        return ((x, y) for x in xs for y in xs)
    if second is MISSING or repeat != 1:
        unsure("only products of two or three are compiled")
    ys = list(second)
    if third is MISSING:
        return ((x, y) for x in xs for y in ys)
    zs = list(third)
    return ((x, y, z) for x in xs for y in ys for z in zs)


def _groups(items: Any, key: Any) -> Any:
    """As in Python, a group takes its items from the source only when it is asked for them."""
    item = item_key = unset()
    is_waiting = has_ended = False
    number = 0

    def advance() -> Any:
        nonlocal item, item_key, is_waiting, has_ended
        for item in items:
            item_key, is_waiting = item if key is None else key(item), True
            return
        has_ended = True

    def group(own_key: Any, own_number: Any) -> Any:
        nonlocal is_waiting
        while own_number == number:
            if not is_waiting:
                advance()
            if has_ended or not same_item(own_key, item_key):
                return
            is_waiting = False
            yield item

    advance()
    while not has_ended:
        group_key = item_key
        yield group_key, group(group_key, number)
        number += 1
        while not has_ended and (not is_waiting or same_item(group_key, item_key)):
            advance()


def groupby_(iterable: Any, key: Any = None) -> Any:
    return _groups(iter(iterable), key)


# Text


def str_ljust(text: Any, width: Any, fill: Any = " ", /) -> Any:
    if len(as_text(fill)) != 1:
        raise TypeError
    return text + fill * (width - len(text))


def str_rjust(text: Any, width: Any, fill: Any = " ", /) -> Any:
    if len(as_text(fill)) != 1:
        raise TypeError
    return fill * (width - len(text)) + text


def centred(text: Any, width: Any, fill: Any) -> Any:
    return (fill * ((width - len(text)) // 2) + text).ljust(width, fill)


def str_center(text: Any, width: Any, fill: Any = " ", /) -> Any:
    """Unlike a format, it may put the odd character on the left."""
    margin = width - len(text)
    return (as_text(fill) * (margin // 2 + (margin & width & 1)) + text).ljust(width, fill)


def with_sign(text: Any) -> Any:
    return text if text.startswith("-") else "+" + text


def str_removeprefix(text: Any, prefix: Any, /) -> Any:
    return text[len(prefix) :] if text.startswith(as_text(prefix)) else text


def str_removesuffix(text: Any, suffix: Any, /) -> Any:
    return text[: len(text) - len(suffix)] if text.endswith(as_text(suffix)) else text


def str_rsplit(text: Any, sep: Any = None, maxsplit: Any = -1) -> Any:
    if sep is None:
        return [part[::-1] for part in text[::-1].split(None, maxsplit)][::-1]
    parts, sep, maxsplit = [], as_text(sep), as_int(maxsplit)
    while maxsplit and sep in text:
        text, _, last = text.rpartition(sep)
        parts.append(last)
        maxsplit -= 1
    if not sep:
        raise ValueError
    parts.append(text)
    return parts[::-1]


def str_splitlines(text: Any) -> Any:
    if not text.replace("\n", "").replace("\t", "").isprintable():
        unsure("the text has unusual line ends")
    return text.removesuffix("\n").split("\n") if text else []


def str_translate(text: Any, table: Any, /) -> Any:
    if type(table) is not dict:
        unsure("only a dict is compiled as a table")
    changed = (table.get(ord(character), character) for character in text)
    return "".join(chr(new) if isinstance(new, int) else new for new in changed if new is not None)


def slice_of_str(text: Any, start: Any, stop: Any, step: Any) -> Any:
    return "".join(slice_of_list(list(text), start, stop, step))


def repr_of_str(text: Any) -> Any:
    if "\\" in text or not text.isprintable() or ("'" in text and '"' in text):
        unsure("the repr of this text needs escapes")
    return '"' + text + '"' if "'" in text else "'" + text + "'"


def repr_of_list(items: Any) -> Any:
    return "[" + ", ".join([repr(item) for item in items]) + "]"


def repr_of_dict(table: Any) -> Any:
    return "{" + ", ".join([repr(key) + ": " + repr(value) for key, value in table.items()]) + "}"


def dumps_(
    obj: Any, *, ensure_ascii: Any = True, separators: Any = (", ", ": "), sort_keys: Any = False
) -> Any:
    comma, colon = separators
    is_usual = not sort_keys and ((comma == ", " and colon == ": ") or (comma == "," and colon == ":"))

    def name_of(key: Any) -> Any:
        if not isinstance(key, (str, int, float)) and key is not None:
            raise TypeError
        return text_of(key) if isinstance(key, str) else '"' + text_of(key) + '"'

    def text_of(value: Any) -> Any:
        if is_json(value):
            if not is_usual and isinstance(value, (list, dict)):
                unsure("these options are not compiled for parsed JSON")
            return json_text(value, bool(ensure_ascii), comma == ", ")
        return each_type(value, text_of_one)

    def text_of_one(value: Any) -> Any:
        if is_json(value):
            return text_of(value)
        if is_mapping(value):
            keys = sorted(value) if sort_keys else list(value)
            return (
                "{"
                + comma.join([each_type(key, name_of) + colon + text_of(value[key]) for key in keys])
                + "}"
            )
        if not isinstance(value, (list, tuple)):
            raise TypeError
        return "[" + joined_fields(value, comma, text_of) + "]"

    return text_of(obj)


def joined_items(items: Any, separator: Any, text_of: Any) -> Any:
    return separator.join([text_of(item) for item in items])


def all_matches(matches: Any, groups: Any) -> Any:
    return [
        match[0] if not groups else match.groups("")[0] if groups == 1 else match.groups("")
        for match in matches
    ]


def split_at_matches(matches: Any, rest: Any) -> Any:
    parts = []
    for match in matches:
        before, rest = around_match(rest, match)
        parts.append(before)
        parts.extend(match.groups())
    parts.append(rest)
    return parts


def replace_matches(matches: Any, new: Any, rest: Any) -> Any:
    if is_text(new) and "\\" in new:
        unsure("a backslash in a replacement is not compiled")
    parts = []
    for match in matches:
        before, rest = around_match(rest, match)
        parts.append(before)
        parts.append(new if is_text(new) else as_text(new(match)))
    parts.append(rest)
    return "".join(parts)


def match_start(match: Any, group: Any = 0, /) -> Any:
    return match.span(group)[0]


def match_end(match: Any, group: Any = 0, /) -> Any:
    return match.span(group)[1]
