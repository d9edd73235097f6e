"""What the skills can do with each of a problem's objects. BDDL gives only types, so the rest is known here."""

from axis_jax.sim.bddl import Atom, Problem

# Types are matched without WordNet's suffix, so `cabinet` stands for `cabinet.n.01` and `cabinet.n.03`.
# What is wiped in these is a shelf, behind the door.
SHELVED = {
    *("cabinet", "cupboard", "drawer", "wardrobe", "electric_refrigerator", "refrigerator", "fridge", "oven"),
    *("microwave", "toaster_oven", "dishwasher", "washer", "clothes_dryer"),
}
OPENABLE = SHELVED | {
    *("backpack", "blender", "car", "carton", "cedar_chest", "cooler", "door", "gate", "hinged_jar", "laptop"),
    *("mailbox", "openable_window", "recreational_vehicle", "recycling_bin", "rice_cooker", "tank", "toolbox"),
}
WIPERS = {
    *("cloth", "rag", "sponge", "towel", "bath_towel", "hand_towel", "dishtowel", "paper_towel", "napkin", "tissue"),
    *("dinner_napkin", "toilet_tissue", "scrub_brush", "toothbrush", "pipe_cleaner", "steel_wool", "emery_paper"),
    *("loofa", "broom", "swab", "scraper"),
}
GROUND = {"floor", "lawn", "driveway"}
IMMOVABLE = GROUND | {"agent", "car", "pickup", "recreational_vehicle", "cupboard", "drawer"}
CHAIRS = {"chair", "swivel_chair", "stool"}  # they move, although BEHAVIOR lists them with a room's fixtures
PERMANENT = {"wrinkle", "incision"}  # BEHAVIOR says that these cover a thing, but they do not wipe off

SUPPORTS = ("inside", "ontop", "attached", "draped", "overlaid")  # the first object travels with the second
MUTUAL = ("nextto", "touching")
PLACES = ("ontop", "inside", "under", *MUTUAL)  # what `place` can make true
SPATIAL = {*SUPPORTS, *PLACES}
DIRT = {"covered": 2, "dusty": 1, "stained": 1}
SUBSTANCES = ("covered", "filled", "contains", "saturated", "insource")  # the second argument is one
ARGUMENTS = {**dict.fromkeys((*SPATIAL, *SUBSTANCES, "holding"), 2), **DIRT, "open": 1, "real": 1, "future": 1}


class Things:
    """A problem's objects by what can be done with them. Each collection is in the order of declaration."""

    def __init__(self, problem: Problem, goal: tuple[Atom, ...]) -> None:
        self.kinds = {name: kind.split(".")[0] for name, kind in problem.objects.items()}
        facts = [literal.atom for literal in problem.init if literal.positive]
        mentioned = [*(literal.atom for literal in problem.init), *goal]
        self.future = {atom.arguments[0] for atom in facts if atom.predicate == "future"}
        substances = {atom.arguments[1] for atom in mentioned if atom.predicate in SUBSTANCES}
        fixtures = {atom.arguments[0] for atom in facts if atom.predicate == "inroom" and atom.arguments}
        hinged = {atom.arguments[0] for atom in mentioned if atom.predicate == "open"}
        self.solid = {
            name: kind
            for name, kind in self.kinds.items()
            if name not in self.future and name not in substances and kind != "agent"
        }
        self.movable = {
            name: kind
            for name, kind in self.solid.items()
            if kind in CHAIRS or (kind not in IMMOVABLE and name not in fixtures and name not in problem.fixtures)
        }
        self.openable = {name: kind for name, kind in self.solid.items() if kind in OPENABLE or name in hinged}
        self.wipers = [name for name, kind in self.movable.items() if kind in WIPERS]
        fixed = [name for name in self.solid if name not in self.movable and name not in self.openable]
        self.surfaces = sorted(fixed, key=lambda name: self.kinds[name] not in GROUND)  # to put things down on

    def wipes_off(self, atom: Atom) -> bool:
        return atom.predicate in DIRT and all(self.kinds.get(name) not in PERMANENT for name in atom.arguments[1:])

    def obstacle(self, atom: Atom, value: bool) -> str | None:
        """Why no skill can give an atom this value, or None if one can."""
        predicate, names = atom
        if predicate != "real" and (absent := [name for name in names if name in self.future]):
            return f"{absent[0]} does not exist yet, and no skill makes it real"
        if predicate == "open":
            return None if names[0] in self.openable else f"{names[0]} does not open"
        if predicate in DIRT and not value:
            if not self.wipes_off(atom):
                return f"{names[1]} does not wipe off"
            if names[0] not in self.solid:
                return f"{names[0]} is not a solid object"
            return None if any(wiper != names[0] for wiper in self.wipers) else "there is nothing to wipe with"
        if predicate not in (PLACES if value else SPATIAL):
            return f"no skill makes '{predicate}' {str(value).lower()}"
        if names[0] == names[1]:
            return "it relates an object to itself"
        if loose := [name for name in names if name not in self.solid]:
            return f"{loose[0]} is not a solid object"
        movers = names if predicate in MUTUAL else names[:1]
        return None if any(name in self.movable for name in movers) else f"{names[0]} cannot be picked up"
