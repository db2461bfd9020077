"""Telling, from a column's heading or a key's name, what the job-shop model cannot honour."""

import re

from fabdispatch.datasets.tables.names import words

RELEASES = "release dates"
DUE_DATES = "due dates"
ALTERNATIVES = "alternative machines"
PREDECESSORS = "predecessors"
CAPACITIES = "machines that run several operations at once"
RESOURCES = "a second resource, such as a worker or a fixture"

# Each pattern is searched for at the start of a word, in lower case and without accents.
_CONSTRAINTS = {
    RELEASES: r"releas|available (from|at|date)|ready|arriv|earliest|not before|"
    r"starts?\b|begin|freigabe|fruhest|ankunft|"
    r"au plus tot|debut|liberaci|liberaca|lanzamiento|llegada|inicio|rilascio|inizio|r j\b",
    DUE_DATES: r"due|deadline|latest|deliver|ship date|need by|promise|\w*termin\b|fallig|"
    r"liefer(dat|frist)|echeance|livraison|delai\b|entrega|consegna|scadenza|prazo|d j\b|納期|交期",
    ALTERNATIVES: r"alt\b|also (on|runs?)|alterna|eligib|options?\b|backup|ausweich|"
    r"(machine|maschine|resource|work cent(er|re)) [2-9]",
    PREDECESSORS: r"pred\b|preds\b|predec|preced|(?<!sequence )depend|succ|"
    r"after\b|follows|parent|prereq|next (op|step|job)|prev|vorganger|nachfolger|"
    r"antecedent|poprzednik",
    "setups that depend on the job before": r"sdst|sequence dependent|"
    r"(set ?up|changeover) (famil|group|class|type|matri|code|key|from|to\b)|"
    r"rust(famil|gruppe|matrix)",
    "a calendar": r"calend|kalend|shift|schicht|turno|(un)?avail|verfugbar|disponib|downtime|"
    r"maintenance|wartung|holiday|breaks?\b|working (hours|days)",
    "waits between operations": r"(time ?)?lag|wait|no wait|delay|transport|transfer|move|"
    r"travel|queue|cool|cur(e|ing)\b|dry(ing)? time|overlap|blocking|buffer|liegezeit|"
    r"wartezeit|ubergangszeit|attente|espera",
    CAPACITIES: r"capacit|kapazit|capacid|parallel|(number of|no of) machines$|machine count",
    RESOURCES: r"operator|worker|employee|crew|staff|technician|fixture|jig\b|mou?ld|tooling|"
    r"secondary|bediener|mitarbeiter|werker|werkzeug|operateur|operario|operador|outil|"
    r"vorrichtung",
}
_REMARK = re.compile(
    r"\b(address|notes?|comments?|remarks?|method|terms|instructions?|text|bemerkung\w*|kommentar|"
    r"remarques?|commentaires?|observa\w+|notas?|uwagi|備考|备注|примечание)$"
)
_MONEY = re.compile(r"\b(cost|price|preis|prix|cout|precio|custo|prezzo|revenue|profit)|kosten")
# Words of labels and other facts that no schedule depends on, unless a measure stands beside them.
_LABEL = re.compile(
    r"\b(id|no|nr|num|number|code|names?|index|row|line|ref|reference|rev|revision|version|year|"
    r"seed|customer|client\w?|kunde|drawing|material|plant|project|po|unnamed|prio\w*|weights?|"
    r"gewicht|value|optimum|optimal|bounds?|makespan|length|width|height|diameter|thickness|"
    r"temperature|\w+(nummer|nr))\b"
)
_MEASURE = re.compile(
    r"\b(times?|durations?|set ?up|qty|quantit\w+|size|(no|nr|num|number) of|pieces|pcs|"
    r"h|hrs?|hours?|mins?|minutes?|secs?|seconds?|days?)\b"
)


def constraint_named(name: str) -> str | None:
    """The constraint that a column, key or sheet of this name holds, if its name shows one."""
    text = " ".join(words(name[:200]))
    found = (what for what, word in _CONSTRAINTS.items() if re.search(rf"\b(?:{word})", text))
    return None if _REMARK.search(text) else next(found, None)


def is_harmless(name: str) -> bool:
    """Whether what stands under this name is a remark, money, a label or the like."""
    text = " ".join(words(name[:200]))
    is_label = _LABEL.search(text) and not _MEASURE.search(text)
    return bool(is_label or _REMARK.search(text) or _MONEY.search(text))


def not_modelled(constraint: str) -> str:
    """The words with which every reader refuses a constraint."""
    return f"{constraint}, which job shops here cannot have"
