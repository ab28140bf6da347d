import base64
import hashlib
from typing import Annotated, Any

from hcloud import ssh_keys
from pydantic import AfterValidator

from ..cloud import payloads
from ..cloud.sdk import SDK
from ..core.checks import taken
from ..core.labelled import AdoptableSchema, LabelledHandler, NamedFields, NamedSchema, labels_for
from ..core.operation import Preview
from ..errors import HetznerError, Remedy
from ..fields import Arg, Change, Fields, Out, arg, leaves
from ..identity import Ownership
from ..public_keys import key_problem
from ..resource import Resource
from ..values import Text


def _public_key(value: str) -> str:
    # A UTF-16 file that was read as single bytes has a NUL beside every letter, and two odd letters in front.
    value = value.replace("\0", "").lstrip("\xff\xfe\ufffd\xef\xbb\xbf").strip()
    if "PRIVATE KEY" in value or value.startswith("PuTTY-User-Key-File"):
        raise ValueError("this is a private key; give the contents of the .pub file")
    if value.startswith("----"):
        raise ValueError("convert it to OpenSSH's one-line form with `ssh-keygen -i -f FILE`")
    if len(value.splitlines()) > 1:
        raise ValueError("it has several lines; give one key, on one line")
    if problem := key_problem(value):
        raise ValueError(f'it {problem}; give the whole contents of a .pub file, as in "ssh-ed25519 AAAA... you@host"')
    return " ".join(value.split())


def fingerprint(public_key: str) -> str:
    return hashlib.md5(base64.b64decode(public_key.split()[1]), usedforsecurity=False).digest().hex(":")


class SshKeySchema(AdoptableSchema, NamedSchema):
    public_key: Arg[Annotated[Text, AfterValidator(_public_key)]] = arg(
        "The contents of a `.pub` file.", Change.REPLACE, when="unless only its comment differs", spellings=True
    )
    fingerprint = Out[str]("The key's MD5 fingerprint.", reveals=("public_key",), follows=("public_key",))


class SshKeyFields(SshKeySchema, NamedFields):
    pass


def references_lost(live: payloads.SshKey, spec: SshKeyFields) -> set[str]:
    """The name, id and fingerprint by which a server could ask for the key now, but not after this run."""
    undecided = spec.unknown | set(spec.identity.ignored)
    is_renamed = "name" not in undecided and spec.name != live.name
    is_replaced = "public_key" not in undecided and fingerprint(spec.public_key) != live.fingerprint
    return ({live.name} if is_renamed else set()) | ({live.id, live.fingerprint} if is_replaced else set())


def taken_away(machine: Fields, reference: str, key: Fields) -> HetznerError:
    return HetznerError(
        f"{machine.identity.resource!r} has {reference!r} in ssh_keys, but this run changes the key "
        f"{key.identity.resource!r}. Pass that resource's `.id` instead."
    )


def new_servers_keep_their_key(preview: Preview[SshKeyFields, payloads.SshKey]) -> None:
    """For the servers that were checked before the key. `keys_exist` sees to the others."""
    program, lost = preview.program, references_lost(preview.live, preview.spec) if preview.live else set()
    for machine in program.others(preview.spec, Fields) if lost else ():
        is_made = program.recorded(machine) is None or program.replacements.of_resource(machine.identity.current)
        for reference in lost.intersection(leaves(machine.values.get("ssh_keys"))) if is_made else ():
            raise taken_away(machine, reference, preview.spec)


def key_is_new_to_project(preview: Preview[SshKeyFields, payloads.SshKey]) -> None:
    if not preview.creating:
        return
    own = fingerprint(preview.spec.public_key)
    for other in preview.program.others(preview.spec, SshKeyFields):
        if "public_key" not in other.opaque and other.public_key and fingerprint(other.public_key) == own:
            raise HetznerError(f"{other.identity.resource!r} is the same key, and Hetzner keeps each once. Remove one.")
    for key in preview.catalogue.ssh_keys():
        found = Ownership.of(key)
        if key.fingerprint != own or (preview.live and preview.live.id == key.id) or preview.program.has_checked(found):
            continue
        if preview.in_this_stack(found):
            raise taken(preview, found, "This key", "give another key")
        raise HetznerError(
            f"The project already has this key as {key.name!r}, and Hetzner keeps each key once.",
            remedy=Remedy.USE_KEY,
            id=key.id,
        )


class SshKeyHandler(LabelledHandler[SshKeyFields, payloads.SshKey]):
    fields = SshKeyFields
    collection, model, payload = "ssh_keys", ssh_keys.SSHKey, payloads.SshKey
    has_actions = False
    checks = (key_is_new_to_project, new_servers_keep_their_key)

    def create(self) -> None:
        spec = self.spec
        self.api.run(SDK.ssh_keys.create, spec.name, spec.public_key, labels_for(self.op, spec, None))

    def update(self, live: payloads.SshKey) -> None:
        super().update(live)
        self.op.catalogue.ssh_keys(again=True)  # its name may have meant another key when the list was read

    def observe(self, live: payloads.SshKey, spec: SshKeyFields) -> dict[str, Any]:
        same = spec.public_key and fingerprint(spec.public_key) == fingerprint(live.public_key)
        return super().observe(live, spec) | {"public_key": spec.public_key if same else live.public_key.strip()}

    def fixed_outputs(self) -> dict[str, Any]:
        return {} if "public_key" in self.spec.opaque else {"fingerprint": fingerprint(self.spec.public_key)}

    def outputs(self, live: payloads.SshKey) -> dict[str, Any]:
        return {"fingerprint": live.fingerprint}


class SshKey(SshKeySchema, Resource, handler=SshKeyHandler):
    """A public key that new servers let in as root."""
