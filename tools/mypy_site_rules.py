"""A mypy plugin that keeps a site's rules in `ftpcrawl.model`: only there is a `Site` replaced."""

from collections.abc import Callable

from mypy.plugin import FunctionContext, Plugin
from mypy.types import Instance, Type, UnionType, get_proper_type

_SITE = "ftpcrawl.model.sites.site.Site"
_OWNER = "ftpcrawl.model"


def _is_site(kind: Type) -> bool:
    kind = get_proper_type(kind)
    if isinstance(kind, UnionType):
        return any(map(_is_site, kind.items))
    return isinstance(kind, Instance) and kind.type.has_base(_SITE)


def _check_replace(call: FunctionContext) -> Type:
    module = call.api.tree.fullname
    may_replace = f"{module}.".startswith(f"{_OWNER}.")
    if _is_site(call.default_return_type) and not may_replace:
        call.api.fail(f"Change a Site by a named rule in {_OWNER}.sites", call.context)
    return call.default_return_type


class SiteRules(Plugin):
    def get_function_hook(self, fullname: str) -> Callable[[FunctionContext], Type] | None:
        return _check_replace if fullname == "dataclasses.replace" else None


def plugin(version: str) -> type[Plugin]:
    return SiteRules
