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
    RELEASES: r"releas|ready|arriv|earliest|not before|start|begin|freigabe|fruhest|ankunft|"
    r"au plus tot|debut|liberaci|liberaca|lanzamiento|llegada|inicio|rilascio|inizio|r j\b",
    DUE_DATES: r"due|deadline|latest|deliver|ship date|need by|promise|\w*termin\b|fallig|"
    r"liefer(dat|frist)|echeance|livraison|delai\b|entrega|consegna|scadenza|prazo|d j\b|納期|交期",
    ALTERNATIVES: r"alt\b|alterna|eligib|option|backup|ausweich|"
    r"(machine|maschine|resource|work cent(er|re)) [2-9]",
    PREDECESSORS: r"pred\b|preds\b|predec|preced|depend|succ|after\b|follows|parent|prereq|"
    r"next (op|step|job)|prev|vorganger|nachfolger|antecedent|poprzednik",
    "setups that depend on the job before": r"sdst|(set ?up|changeover) "
    r"(famil|group|class|type|matri|code|key|from|to\b)|rust(famil|gruppe|matrix)",
    "a calendar": r"calend|kalend|shift|schicht|turno|(un)?avail|verfugbar|disponib|downtime|"
    r"maintenance|wartung|holiday|breaks?\b|working (hours|days)",
    "waits between operations": r"(time ?)?lag|wait|no wait|delay|transport|transfer|move|"
    r"travel|queue|cool|cur(e|ing)\b|dry(ing)? time|overlap|blocking|buffer|liegezeit|"
    r"wartezeit|ubergangszeit|attente|espera",
    CAPACITIES: r"capacit|kapazit|capacid|parallel|(number of|no of) machines$|machine count",
    RESOURCES: r"operator|worker|employee|crew|staff|technician|fixture|jig\b|mou?ld|tooling|"
    r"secondary|bediener|mitarbeiter|werker|werkzeug|operateur|operario|operador|outil",
}
# Words of names, prices and other facts that no schedule depends on.
_HARMLESS = re.compile(
    r"\b(id|no|nr|num|number|code|names?|index|row|line|ref|reference|rev|revision|version|year|"
    r"seed|customer|client\w?|kunde|drawing|material|plant|project|notes?|comments?|remarks?|"
    r"priority|prio\w*|weights?|gewicht|value|revenue|profit|amount|rate eur|unnamed|po|"
    r"optimum|optimal|bounds?|makespan|length|width|height|diameter|thickness|temperature)\b|"
    r"\b(cost|price|kosten|preis|prix|cout|precio|custo|prezzo)|\w(nummer|nr|kosten|preis)\b"
)


def constraint_named(name: str) -> str | None:
    """The constraint that a column, key or sheet of this name holds, if its name shows one."""
    text = " ".join(words(name[:200]))
    found = (what for what, word in _CONSTRAINTS.items() if re.search(rf"\b(?:{word})", text))
    return next(found, None)


def is_harmless(name: str) -> bool:
    """Whether numbers under this name are labels, money or the like."""
    return bool(_HARMLESS.search(" ".join(words(name[:200]))))


def not_modelled(constraint: str) -> str:
    """The words with which every reader refuses a constraint."""
    return f"{constraint}, which job shops here cannot have"
