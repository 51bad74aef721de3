"""Kernels that copy Python values onto a tape, each at the moment when it is yielded.

A tape has a node for every object in a value. Node i is kinds[i], words[i] and counts[i]:

    kind                word                        count
    NONE, BOOL, INT     the number
    FLOAT               its bits
    STR, BYTES          where it starts in `text`   its length in bytes
    TUPLE, LIST         its first item's node       the number of items, whose nodes follow each other
    DICT                its first key's node        the number of keys, each followed by its value
    CONVERTED           its state's node            the number of its conversion

A value that nodes cannot describe, such as one that holds the same list twice, is pickled whole. Pickling
counts as a conversion. `roots` lists the node at which each value starts.
"""

from __future__ import annotations

from mapmill.kernels import cpython as c
from mapmill.kernels.cpython import PythonKernel, address_of, type_of
from mapmill.kernels.intrinsics import bits_of_float
from mapmill.kernels.kernel import I64, U8, helper

NONE, BOOL, INT, FLOAT, STR, BYTES, TUPLE, LIST, DICT, CONVERTED = range(10)
#: Why a kernel returns. NO_ROOM asks for longer arrays, and BATCH_IS_FULL for the tape to be emptied.
DONE, NO_ROOM, BATCH_IS_FULL, RAISED = range(4)
#: The numbers of the conversions that pickle a whole value and a whole key.
PICKLE_VALUE, PICKLE_KEY = range(2)

# The entries of `state`. The first three say how full the tape is, and the next three how full it was.
ROOTS, NODES, TEXT, ROOTS_BEFORE_RECORD, NODES_BEFORE_RECORD, TEXT_BEFORE_RECORD = range(6)
NODES_NEEDED, TEXT_NEEDED, MOST_NODES, MOST_TEXT, RECORD, STAGE, _STAMP, _OUT, _FIRST, _SECOND = range(6, 16)
# From here on, each is the address of a Python object.
OBJECTS = 16
_NONE, _TRUE, _FALSE, _NOT_IMPLEMENTED, _INT, _FLOAT, _STR, _BYTES, _TUPLE, _LIST = range(OBJECTS, 26)
_DICT, _GENERATOR, _HELD, _STATES, _CONVERTERS, _VALUE_NUMBERS, _KEY_NUMBERS = range(26, 33)
#: The stages of a record.
BETWEEN_RECORDS, IN_RECORD, HOLDING_A_PAIR = range(3)
#: The entries of the list `held`, which owns the references that `collect` gets.
_HELD_SECOND, _HELD_PAIRS, _HELD_PAIR = range(3)

#: `seen` is a hash table of this many addresses or more, each with the stamp of the value that holds it.
SEEN_SLOTS = 1024
_DEEPEST = 12
#: Immutable objects of this length are not copied twice either, lest a value grow without bound.
_LONG_TEXT, _LONG_TUPLE = 4096, 16


@helper
def _is_repeated(item: int, stamp: int, seen: I64) -> int:
    """Whether this value held the object before. It also says so when the table has no place for it."""
    slot = (item >> 4) * 0x9E3779B1 >> 16
    for probe in range(len(seen) >> 7):
        at = 2 * (slot + probe) & (len(seen) - 1)
        if seen[at + 1] != stamp:
            seen[at], seen[at + 1] = item, stamp
            return False
        if seen[at] == item:
            break
    return True


@helper
def _copy(
    value: int, is_key: int, kinds: U8, words: I64, counts: I64, text: U8, seen: I64, state: I64
) -> int:
    """Copy one value, breadth first. Until a node's turn comes, it holds an object and that one's depth."""
    root = node = state[NODES]
    end, used, out = root + 1, state[TEXT], address_of(state) + 8 * _OUT
    stamp = state[_STAMP] = state[_STAMP] + 1
    if end > len(kinds):
        state[NODES_NEEDED] = end
        return NO_ROOM
    words[root], kinds[root] = value, 0
    has_states = False
    while node < end:
        item, depth = words[node], kinds[node]
        of = type_of(item)
        kind, count, data, is_plain = CONVERTED, 0, 0, depth <= _DEEPEST
        if of == state[_STR]:
            data = c.PyUnicode_AsUTF8AndSize(item, out)
            if data:
                kind, count = STR, state[_OUT]
            else:
                c.PyErr_Clear()
        elif of == state[_INT]:
            state[_OUT] = 0
            words[node] = c.PyLong_AsLongLongAndOverflow(item, out)
            if words[node] != -1 or not state[_OUT]:
                kinds[node] = INT
                node += 1
                continue
        elif of == state[_TUPLE]:
            kind, count = TUPLE, c.PyTuple_Size(item)
            is_plain = is_plain and (count < _LONG_TUPLE or not _is_repeated(item, stamp, seen))
        elif of == state[_FLOAT]:
            kinds[node], words[node] = FLOAT, bits_of_float(c.PyFloat_AsDouble(item))
            node += 1
            continue
        elif item == state[_NONE] or item == state[_TRUE] or item == state[_FALSE]:
            kinds[node], words[node] = NONE if item == state[_NONE] else BOOL, int(item == state[_TRUE])
            node += 1
            continue
        elif of == state[_LIST] or of == state[_DICT]:
            kind = LIST if of == state[_LIST] else DICT
            count = c.PyList_Size(item) if kind == LIST else c.PyDict_Size(item)
            is_plain = is_plain and not is_key and not _is_repeated(item, stamp, seen)
        elif of == state[_BYTES]:
            kind, count, data = BYTES, c.PyBytes_Size(item), c.PyBytes_AsString(item)

        if data and (count < _LONG_TEXT or not _is_repeated(item, stamp, seen)):
            if used + count > len(text):
                state[TEXT_NEEDED] = used + count
                return NO_ROOM
            c.memmove(address_of(text) + used, data, count)
            kinds[node], words[node], counts[node] = kind, used, count
            used += count
            node += 1
            continue

        converted = state[_NOT_IMPLEMENTED]
        if is_plain and kind == CONVERTED:
            count, is_mutable = _look_up(of, is_key, state)
            if count < 0:
                return RAISED
            if count > PICKLE_KEY and not (is_mutable and _is_repeated(item, stamp, seen)):
                converted, has_states = _convert(item, count, state), True
        if data or not is_plain or (kind == CONVERTED and converted == state[_NOT_IMPLEMENTED]):
            node, end, used, depth = root, root + 1, state[TEXT], 0
            stamp = state[_STAMP] = stamp + 1
            kind, count = CONVERTED, PICKLE_KEY if is_key else PICKLE_VALUE
            converted, has_states = _convert(value, count, state), True
        if not converted:
            return RAISED

        children = 1 if kind == CONVERTED else 2 * count if kind == DICT else count
        if end + children > len(kinds):
            state[NODES_NEEDED] = end + children
            return NO_ROOM
        kinds[node], words[node], counts[node] = kind, end, count
        if kind == TUPLE:
            for i in range(count):
                kinds[end + i], words[end + i] = depth + 1, c.PyTuple_GetItem(item, i)
        elif kind == LIST:
            for i in range(count):
                kinds[end + i], words[end + i] = depth + 1, c.PyList_GetItem(item, i)
        elif kind == DICT:
            state[_OUT] = 0
            for at in range(end, end + children, 2):
                c.PyDict_Next(item, out, address_of(words) + 8 * at, address_of(words) + 8 * at + 8)
                kinds[at] = kinds[at + 1] = depth + 1
        else:
            kinds[end], words[end] = depth + 1, converted
        end += children
        node += 1
    if has_states:
        c.PyList_SetSlice(state[_STATES], 0, c.PyList_Size(state[_STATES]), 0)
    state[NODES], state[TEXT] = end, used
    return DONE


@helper
def _look_up(of: int, is_key: int, state: I64) -> tuple[int, int]:
    """The number of a class's conversion, or -1 after an exception, and whether its instances can change."""
    found = c.PyObject_GetItem(state[_KEY_NUMBERS if is_key else _VALUE_NUMBERS], of)
    if not found:
        return -1, 0
    entry = c.PyLong_AsLongLongAndOverflow(found, address_of(state) + 8 * _OUT)
    c.Py_DecRef(found)
    return entry >> 1, entry & 1


@helper
def _convert(item: int, number: int, state: I64) -> int:
    """The object's state, which stays alive until the whole value has been copied."""
    converted: int = c.PyObject_CallOneArg(c.PyList_GetItem(state[_CONVERTERS], number), item)
    if converted:
        c.PyList_Append(state[_STATES], converted)
        c.Py_DecRef(converted)
    return converted


@PythonKernel
def copy_list(
    roots: I64, kinds: U8, words: I64, counts: I64, text: U8, seen: I64, state: I64, values: int, _work: int
) -> int:
    """Copy the values of a list that are not on the tape yet."""
    for row in range(state[ROOTS], c.PyList_Size(values)):
        root = state[NODES]
        if status := _copy(c.PyList_GetItem(values, row), False, kinds, words, counts, text, seen, state):
            return status
        roots[row], state[ROOTS] = root, row + 1
    return DONE


@PythonKernel
def collect(
    roots: I64,
    kinds: U8,
    words: I64,
    counts: I64,
    text: U8,
    seen: I64,
    state: I64,
    function: int,
    firsts: int,
    seconds: int,
    as_iterator: int,
    as_pair: int,
    checks_keys: int,
    whole_records: int,
    _work: int,
) -> int:
    """Call function(first, second) for each record, and copy the key and the value of each of its pairs.

    `firsts` is a list and `seconds` an iterator. The Python functions `as_iterator` and `as_pair` get what is
    not plainly a generator or a pair. A call carries on from wherever the last one returned.
    """
    held = state[_HELD]
    pairs, pair = c.PyList_GetItem(held, _HELD_PAIRS), c.PyList_GetItem(held, _HELD_PAIR)
    while True:
        is_full = state[NODES] >= state[MOST_NODES] or state[TEXT] >= state[MOST_TEXT]
        if is_full and state[STAGE] <= (BETWEEN_RECORDS if whole_records else IN_RECORD):
            return BATCH_IS_FULL
        if state[STAGE] == BETWEEN_RECORDS:
            if state[RECORD] == c.PyList_Size(firsts) or not (second := c.PyIter_Next(seconds)):
                return DONE
            c.PyList_SetItem(held, _HELD_SECOND, second)
            state[_FIRST], state[_SECOND] = c.PyList_GetItem(firsts, state[RECORD]), second
            state[RECORD], state[STAGE] = state[RECORD] + 1, IN_RECORD
            for entry in range(3):
                state[ROOTS_BEFORE_RECORD + entry] = state[ROOTS + entry]
            if not (pairs := c.PyObject_Vectorcall(function, address_of(state) + 8 * _FIRST, 2, 0)):
                return RAISED
            c.PyList_SetItem(held, _HELD_PAIRS, pairs)
            if type_of(pairs) != state[_GENERATOR]:
                if not (pairs := c.PyObject_CallOneArg(as_iterator, pairs)):
                    return RAISED
                c.PyList_SetItem(held, _HELD_PAIRS, pairs)
        if state[STAGE] == IN_RECORD:
            if not (pair := c.PyIter_Next(pairs)):
                if c.PyErr_Occurred():
                    return RAISED
                state[STAGE] = BETWEEN_RECORDS
                continue
            c.PyList_SetItem(held, _HELD_PAIR, pair)
            if type_of(pair) != state[_TUPLE] or c.PyTuple_Size(pair) != 2:
                if not (pair := c.PyObject_CallOneArg(as_pair, pair)):
                    return RAISED
                c.PyList_SetItem(held, _HELD_PAIR, pair)
            state[STAGE] = HOLDING_A_PAIR
        for side in range(state[ROOTS] & 1, 2):
            root, item = state[NODES], c.PyTuple_GetItem(pair, side)
            if status := _copy(item, checks_keys and not side, kinds, words, counts, text, seen, state):
                return status
            roots[state[ROOTS]] = root
            state[ROOTS] += 1
        state[STAGE] = IN_RECORD
