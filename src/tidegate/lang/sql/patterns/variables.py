"""The variables of a pattern, the subsets that unite them, and the pattern in their terms."""

from tidegate.diagnostics import ProgramError, did_you_mean, mistake
from tidegate.lang.common.gathering import each
from tidegate.lang.common.syntax import Word
from tidegate.lang.sql.patterns.syntax import PatternRules, RowPattern
from tidegate.plan.patterns import forms
from tidegate.plan.patterns.references import Labels


class Variables:
    def __init__(self, rules: PatternRules) -> None:
        self.names: list[str] = []
        self.exclusion: RowPattern | None = None
        self._labels: dict[str, Labels] = {}
        self._spellings: list[str] = []
        parts = list(rules.pattern.parts) if rules.pattern.kind == "sequence" else [rules.pattern]
        absences: list[RowPattern | Word] = []
        while parts and isinstance(last := parts[-1], RowPattern) and last.kind == "absent":
            absences[:0] = last.parts
            parts.pop()
        self.pattern = self._form(RowPattern(rules.span, "sequence", tuple(parts)), excluded=False)
        self.absent = tuple(self._label(name) for name in absences if isinstance(name, Word))
        self.all = tuple(range(len(self.names)))
        each(lambda subset: self._unite(*subset), rules.subsets)

    def __contains__(self, name: Word) -> bool:
        return name.key in self._labels

    def labels(self, name: Word) -> Labels:
        if name not in self:
            raise self.unknown(name)
        return self._labels[name.key]

    def label(self, name: Word) -> int:
        """Return the label of a variable that is not a subset."""
        label = self.labels(name)[0]
        if self.names[label].casefold() != name.key:
            message = f"`{name.text}` is a subset, and a variable of the pattern is needed here"
            raise mistake("bad-pattern", message, name.span, f"name one of {', '.join(self.names)}")
        return label

    def unknown(self, name: Word) -> ProgramError:
        listed = f"it has {', '.join(self._spellings)}" if self.names else "add it to PATTERN"
        message = f"the pattern has no variable `{name.text}`"
        hint = did_you_mean(name.text, self._spellings) or listed
        return mistake("unknown-variable", message, name.span, hint)

    def _label(self, name: Word) -> int:
        if name not in self:
            self._labels[name.key] = (len(self.names),)
            self.names.append(name.text)
            self._spellings.append(name.text)
        return self._labels[name.key][0]

    def _unite(self, name: Word, members: tuple[Word, ...]) -> None:
        if name in self:
            message = f"the pattern already has `{name.text}`"
            raise mistake("duplicate-name", message, name.span, "give the subset another name")
        self._labels[name.key] = tuple(sorted(set(each(self.label, members))))
        self._spellings.append(name.text)

    def _form(self, written: RowPattern | Word, *, excluded: bool) -> forms.Pattern:
        if isinstance(written, Word):
            return forms.Variable(self._label(written), excluded)
        if written.kind == "exclude":
            self.exclusion, excluded = written, True
        parts = tuple(self._form(part, excluded=excluded) for part in written.parts)
        match written.kind:
            case "absent":
                hint = "for rows in between that are not B, define a variable as the opposite of B"
                raise mistake("bad-pattern", "NOT can only end a pattern", written.span, hint)
            case "^" | "$":
                return forms.Anchor(at_start=written.kind == "^")
            case "repeat":
                return forms.Repetition(parts[0], written.least, written.most, written.greedy)
            case "choice":
                return forms.Alternation(parts)
            case "permute":
                return forms.Permutation(parts)
        return parts[0] if len(parts) == 1 else forms.Concatenation(parts)
