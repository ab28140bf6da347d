"""The base of every resource class, which runs in the user's program."""

import asyncio
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import pulumi
from pulumi import dynamic
from pulumi.runtime.rpc import UNKNOWN

from .core.handler import HANDLERS, Handler
from .declared import declared_so_far
from .errors import suggest
from .fields import Fields, leaves, plain
from .identity import IDENTITY_KEY, STATE_KEY, Identity, mark_of
from .options import settled, watch_transforms
from .provider import Provider, is_mocked, provider_for
from .retention import may_inherit_unseen
from .targets import refuse_if_left_out
from .v1 import DynamicProvider


class Resource(dynamic.Resource):
    _fields: ClassVar[type[Fields]]

    def __init_subclass__(cls, handler: type[Handler[Any, Any]] | None = None, **options: Any) -> None:
        if handler is not None:
            HANDLERS[cls.__name__] = handler
            cls._fields, handler.fields.collection = handler.fields, handler.collection
        # Pulumi would reset the type token in a user's subclass.
        name = cls.__name__ if handler else cls._resource_type_name.rpartition(":")[2]
        super().__init_subclass__(module="hetzner", name=name, **options)

    def __init__(self, resource_name: str, opts: pulumi.ResourceOptions | None = None, **arguments: Any) -> None:
        opts = opts or pulumi.ResourceOptions()
        # Keywords for components: their words for arguments and remedies, and the options that `Identity` describes.
        self._words = arguments.pop("_words", {})
        self._private = {name: arguments.pop(f"_{name}", None) for name in ("resizable", "keeps_former", "needed")}
        self._refuse_mistakes(resource_name, opts, arguments)
        declared, outputs = self._fields.declared_arguments, self._fields.declared_outputs
        self._chosen_provider = provider_for(self._token(), opts)
        opts = opts.merge(pulumi.ResourceOptions(provider=self._chosen_provider))
        super().__init__(DynamicProvider(), resource_name, dict.fromkeys([*declared, *outputs]) | arguments, opts)
        if "_identity" not in vars(self):
            raise pulumi.RunError("This version of pulumi applies transformations in a new way. Upgrade trainshed.")
        for name in (*declared, *outputs):  # the engine makes every number a float
            vars(self)[name] = vars(self)[name].apply(plain)
        self._checked_identity = vars(self).pop(IDENTITY_KEY)  # the SDK makes an attribute of every input
        vars(self).pop(STATE_KEY, None)
        if pulumi.runtime.is_dry_run() and opts.id is None:
            run = declared_so_far()
            self.urn.apply(lambda _: refuse_if_left_out(self, run))

    def __setattr__(self, name: str, value: Any) -> None:
        # Pulumi has no public way to run a transformation after those of the parents and the stack.
        super().__setattr__(name, [*value, self._add_identity] if name == "_transformations" else value)

    @classmethod
    def get(cls, resource_name: str, id: pulumi.Input[str], opts: pulumi.ResourceOptions | None = None) -> Self:
        """Read an existing object. The stack never changes or deletes it."""
        return cls._get(resource_name, id, opts)

    @classmethod
    def _get(
        cls, resource_name: str, id: pulumi.Input[str], opts: pulumi.ResourceOptions | None, **private: Any
    ) -> Self:
        """`get`, with the private options that components pass."""
        resource = cls.__new__(cls)
        declared_so_far().note_primary_ips(id if "adopt_id" in cls._fields.address_arguments else None)
        given = pulumi.Output.from_input(id).apply(lambda it: str(plain(it)).strip())
        Resource.__init__(
            resource, resource_name, pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(id=given)), **private
        )
        # Older CLIs do not send the id back, and the SDK then calls it unknown in every preview.
        vars(resource)["id"] = resource.urn.apply(lambda _: given)
        return resource

    @classmethod
    def _token(cls) -> str:
        return f"pulumi-python:{cls._resource_type_name}"

    def _refuse_mistakes(self, resource_name: str, opts: pulumi.ResourceOptions, arguments: Mapping[str, Any]) -> None:
        subject, declared = f"{type(self).__name__} {resource_name!r}", self._fields.declared_arguments
        for name in sorted(arguments.keys() - declared.keys()):
            raise pulumi.RunError(f"{subject} has no argument {name!r}. {suggest(name, declared)}")
        if opts.import_:
            raise pulumi.RunError(f"{subject}: Pulumi cannot import a dynamic resource. Pass adopt_id instead.")
        if opts.delete_before_replace is False:
            raise pulumi.RunError(
                f"{subject} is always deleted before it is replaced. Remove delete_before_replace=False, "
                "and give the new one another resource name if both must exist at once."
            )

    def _add_identity(self, args: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult | None:
        """The last transformation, which tells the provider of the final arguments and options."""
        if args.resource is not self:  # children inherit it
            return None
        declared, outputs = self._fields.declared_arguments, self._fields.declared_outputs
        opts, recorded = settled(args.opts, declared)
        provider = opts.provider if isinstance(opts.provider, Provider) else self._chosen_provider
        run, is_machine = declared_so_far(), "image" in declared
        run.providers.add(id(provider))
        run.note_arguments(self._fields, args.props)
        secret_outputs = opts.additional_secret_outputs = list(opts.additional_secret_outputs or [])

        async def derive() -> Identity:
            types = await self._types_above + self._token()
            names = pulumi.get_project(), pulumi.get_stack(), provider._scope, types, args.name
            if opts.id is None:  # before its inputs, which may wait for other resources
                run.note_resource(self, Identity.derive(*names))
            secrets, wired = await _origins({name: args.props.get(name) for name in declared})
            # The SDK reads this list only once it has the inputs.
            secret_outputs.extend(name for name, it in outputs.items() if it.secret or set(it.reveals) & set(secrets))
            await watch_transforms(opts)
            return Identity.derive(
                *names,
                provider=await _parent_types(provider._parent) + provider._resource_name,
                lookup=opts.id is not None,
                secrets=secrets,
                wired=wired,
                parent_retains="perhaps" if may_inherit_unseen(opts) else None,
                **recorded | self._private,
            )

        async def dumped() -> dict[str, Any]:
            identity = (await self._identity).model_dump(exclude_none=True)
            if opts.id is not None:
                return identity
            await provider.urn.future()  # by then, the resources that are declared beside this one are noted
            told = run.tell(id(provider), is_machine=is_machine)
            return identity | {"words": self._words, "declared": told}  # check keeps these out of the state

        async def state_mark() -> str:
            provider_id = await provider.id.future()
            return mark_of(provider_id) if provider_id and await provider.id.is_known() else UNKNOWN

        self._types_above = asyncio.ensure_future(_parent_types(opts.parent))
        self._identity = asyncio.ensure_future(derive())
        added: dict[str, Any] = {IDENTITY_KEY: dumped()} | ({} if opts.id is not None else {STATE_KEY: state_mark()})
        if opts.id is None and is_mocked():
            added |= {name: it for name, it in self._defaults().items() if args.props.get(name) is None}
        return pulumi.ResourceTransformationResult({**args.props, **added}, opts)

    def _defaults(self) -> dict[str, Any]:
        """What the provider's check fills in. Under `set_mocks` there is no provider."""

        async def default_name() -> str:
            return (await self._identity).default_name

        fields = self._fields
        return {
            name: pulumi.Output.from_input(default_name()) if name == fields.name_argument else argument.blank()
            for name, argument in fields.declared_arguments.items()
        }


async def _parent_types(parent: pulumi.Resource | None) -> str:
    if isinstance(parent, Resource):  # its URN comes only after its diff, which should know of this child
        return f"{await parent._types_above}{parent._token()}$"
    # Awaited rather than applied: an output of the parent would make this depend on all its other children.
    urn = await parent.urn.future() if parent else None
    types = urn.split("::")[2] if urn else "pulumi:pulumi:Stack"
    return "" if types == "pulumi:pulumi:Stack" else f"{types}$"


async def _origins(arguments: Mapping[str, Any]) -> tuple[list[str], dict[str, list[str]]]:
    """Which arguments hold secrets, and which come from other resources of ours. A provider is told neither."""
    secrets, wired = [], {}
    for name, value in sorted(arguments.items()):
        outputs = [leaf for leaf in leaves(value) if isinstance(leaf, pulumi.Output)]
        if any([await output.is_secret() for output in outputs]):
            secrets.append(name)
        sources = {source for output in outputs for source in await output.resources()}
        if owners := sorted([(await source._identity).owner for source in sources if isinstance(source, Resource)]):
            wired[name] = owners
    return secrets, wired
