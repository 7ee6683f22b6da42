"""From Lark's tree to the syntax tree: one method for each rule of a template."""

from typing import Any

from tidegate.diagnostics import Span
from tidegate.lang.common.reader import ExpressionReader
from tidegate.lang.common.syntax import Syntax, Word
from tidegate.lang.sql.repeats import require_distinct
from tidegate.lang.sql.syntax import CreateTemplate, Query, TemplateParameter


class TemplateReader(ExpressionReader):
    def create_template(
        self, span: Span, name: Word, parameters: tuple[TemplateParameter, ...], query: Query
    ) -> Syntax:
        require_distinct((parameter.name for parameter in parameters), "parameters")
        return CreateTemplate(span, name, parameters, query)

    def template_parameter(self, span: Span, *parts: Any) -> Syntax:
        return TemplateParameter(span, *parts)
