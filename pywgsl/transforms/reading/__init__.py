"""Rewrites that make the plain translation read as its Python does. `jit/reader.py` runs them.

The front end unrolls loops, takes lists apart and gives each assignment a variable of its own.
That suits analyses and drivers, so a tuned shader stays that way. These passes undo it:

1. `constants` notes which literals the author wrote by name, and `totals` finds running sums.
2. `accessors` moves the words of a record, a matrix or a `vec3` into one helper for each array.
3. `tidying` inlines the library's one-line helpers and returns early.
4. `reassigning` makes the variables of one name the same variable, where it can.
5. `rows` gathers the items of a list into an `array`.
6. `rolling` turns the rounds of an unrolled loop back into a loop. `matching` compares them, and
   `counters` finds formulas for what differs.
7. `folding` drops arithmetic that does nothing, and `lookups` names the tuples that are indexed.
8. `naming` tells apart the variables that still have one name.

None relies on what the front end marked: a mark only says where to look.
"""
