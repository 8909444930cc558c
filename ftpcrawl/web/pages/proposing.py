"""The form on which a server's owner proposes a site."""

from typing import Annotated, ClassVar

from fastapi import APIRouter, Depends, Form, Request, Response
from pydantic import BaseModel

from ftpcrawl.errors import UsageError
from ftpcrawl.model.urls import Location, parse_url, with_account, without_password
from ftpcrawl.operations.sites import proposals
from ftpcrawl.web.access import Database, check_csrf, visitor_of
from ftpcrawl.web.rendering import redirect, render
from ftpcrawl.web.services import services_of

router = APIRouter(dependencies=[Depends(check_csrf)])

RETYPE = "Type the password again: a page never shows one."
_LONGEST_FIELD = 500  # characters


class SiteAddress(BaseModel):
    """The fields that say where a site is. The address may be a whole URL."""

    address: str = ""
    port: str = ""
    user: str = ""
    password: str = ""
    description: str = ""
    had_password: bool = False  # the form came back without the one that was typed
    _lines: ClassVar[tuple[str, ...]] = ("address", "port", "user", "password", "description")

    def location(self) -> Location:
        if any(len(getattr(self, name)) > _LONGEST_FIELD for name in self._lines):
            raise UsageError(f"A field may have at most {_LONGEST_FIELD} characters.")
        site, path = parse_url(self.address)
        site = with_account(site, self.port.strip(), self.user.strip(), self.password)
        if self.had_password and site.user and not site.password:
            raise UsageError(RETYPE)
        return Location(site, path)

    def to_show_again(self) -> "SiteAddress":
        address = without_password(self.address) if "@" in self.address else self.address
        had_password = self.had_password or bool(self.password) or ":***@" in address
        shown = {"address": address.replace(":***@", "@"), "had_password": had_password}
        return self.model_copy(update=shown | {"password": ""})


class _Proposal(SiteAddress):
    contact: str = ""
    _lines = (*SiteAddress._lines, "contact")


@router.get("/propose")
def proposal_page(request: Request) -> Response:
    return render(request, "propose.html", form=_Proposal())


@router.post("/propose")
def propose(request: Request, catalog: Database, form: Annotated[_Proposal, Form()]) -> Response:
    def refusal(status: int, error: object) -> Response:
        return render(request, "propose.html", status, form=form.to_show_again(), error=error)

    allowance, visitor = services_of(request).proposals, visitor_of(request)
    if not allowance.take(visitor):
        return refusal(429, "You have proposed several sites. Try again in an hour.")
    try:
        proposals.submit(catalog, form.location(), form.description, form.contact)
    except UsageError as error:
        allowance.give_back(visitor)
        return refusal(400, error)
    thanks = "Thank you. An operator will look at it before it is crawled."
    return redirect(request, "/propose", ("good", thanks))
