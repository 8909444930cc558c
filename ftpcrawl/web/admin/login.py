"""Log in and out."""

import re
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Query, Request, Response

from ftpcrawl.web import access
from ftpcrawl.web.rendering import redirect, render
from ftpcrawl.web.services import services_of

router = APIRouter(dependencies=[Depends(access.check_csrf)])

_Next = Annotated[str, Query(alias="next")]
_Line = Annotated[str, Form(max_length=1_000)]


@router.get("/login")
def login_page(request: Request) -> Response:
    return render(request, "login.html", has_operators=bool(services_of(request).operators.names()))


@router.post("/login")
async def log_in(
    request: Request, name: _Line = "", password: _Line = "", wanted: _Next = ""
) -> Response:
    if not await access.verify(request, name.strip(), password):
        error = "The name or the password is wrong."
        return render(request, "login.html", 403, has_operators=True, error=error)
    access.log_in(request, name.strip())
    is_own = re.fullmatch(r"/(?:(?!login|logout)\w[!-\[\]-~]*)?", wanted)  # `//host` is not
    return redirect(request, wanted if is_own else "/admin")


@router.post("/logout")
async def log_out(request: Request) -> Response:
    access.log_out(request)
    await services_of(request).view_cache.share_logouts()
    return redirect(request, "/")
