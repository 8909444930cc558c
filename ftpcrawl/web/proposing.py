"""The form on which a server's owner proposes a site."""

from typing import Annotated

from fastapi import APIRouter, Depends, Form, HTTPException, Request, Response
from pydantic import BaseModel, Field

from ftpcrawl.errors import UsageError
from ftpcrawl.model.urls import Location, parse_url, with_account, without_password
from ftpcrawl.operations import proposals
from ftpcrawl.web.access import Database, check_csrf, visitor_of
from ftpcrawl.web.rendering import redirect, render, translate
from ftpcrawl.web.services import services_of

router = APIRouter(dependencies=[Depends(check_csrf)])

RETYPE = "Type the password again: a page never shows one."
_Line = Annotated[str, Field(max_length=500)]


class SiteAddress(BaseModel):
    """The fields that say where a site is. The address may be a whole URL."""

    address: _Line = ""
    port: _Line = ""
    user: _Line = ""
    password: _Line = ""
    description: _Line = ""
    had_password: bool = False  # the form came back without the one that was typed

    def location(self) -> Location:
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
    contact: _Line = ""


@router.get("/propose")
def proposal_page(request: Request) -> Response:
    return render(request, "propose.html", form=_Proposal())


@router.post("/propose")
def propose(request: Request, catalog: Database, form: Annotated[_Proposal, Form()]) -> Response:
    try:
        location = form.location()
        if not services_of(request).proposals.take(visitor_of(request)):
            raise HTTPException(429, "You have proposed several sites. Try again in an hour.")
        proposals.submit(catalog, location, form.description, form.contact)
    except UsageError as error:
        shown = form.to_show_again()
        return render(request, "propose.html", 400, form=shown, error=translate(request, error))
    thanks = translate(request, "Thank you. An operator will look at it before it is crawled.")
    return redirect(request, "/propose", ("good", thanks))
