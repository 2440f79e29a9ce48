"""Which expressions read memory, and which do more than compute a value."""

from __future__ import annotations

from .. import ir

_ACTING = ir.Store, ir.Zero, ir.Raise, ir.Check, ir.Print, ir.Alloc, ir.Launch, ir.Write


class Effects:
    """Summaries of functions, worked out when first needed."""

    def __init__(self) -> None:
        self._functions: dict[ir.Function, tuple[bool, bool]] = {}

    def _summary(self, function: ir.Function) -> tuple[bool, bool]:
        if function not in self._functions:
            statements = ir.statements(function.body)
            expressions = ir.subexpressions(arg for each in statements for arg in each.args)
            self._functions[function] = (
                any(map(self.reads, expressions)),
                any(map(self.statement_acts, statements)),
            )
        return self._functions[function]

    def reads(self, expr: ir.Expr) -> bool:
        """Whether this node, apart from its operands, depends on memory."""
        if isinstance(expr, ir.View):
            return expr.may_copy
        return isinstance(expr, (ir.Load, ir.Fetch)) or (
            isinstance(expr, ir.Call) and self._summary(expr.function)[0]
        )

    def acts(self, expr: ir.Expr) -> bool:
        """Whether this node writes memory, raises, or involves other threads."""
        if isinstance(expr, ir.Op):
            return bool(expr.primitive.collective)
        if isinstance(expr, ir.Call):
            return self._summary(expr.function)[1]
        if isinstance(expr, ir.View):
            return expr.writes
        return isinstance(expr, (ir.Atomic, ir.Barrier, ir.Variant))

    def statement_acts(self, statement: ir.Stmt) -> bool:
        """The same for a statement, apart from its blocks."""
        if isinstance(statement, (ir.Assign, ir.Eval)):
            return self.acts(statement.args[0])
        return isinstance(statement, _ACTING) and not getattr(statement, "is_phantom", False)
