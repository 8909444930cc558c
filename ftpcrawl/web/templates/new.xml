<?xml version="1.0" encoding="utf-8"?>
{% set origin = request.url.scheme ~ "://" ~ request.url.netloc %}
<feed xmlns="http://www.w3.org/2005/Atom">
  <title>{{ [_("What’s new"), asked.site, asked.q]|select|join(" · ") }}</title>
  <id>{{ origin }}{{ link("/new.atom") }}</id>
  <link rel="self" href="{{ origin }}{{ link('/new.atom') }}"/>
  <link href="{{ origin }}{{ link('/new') }}"/>
  <updated>{{ iso_time(updated) }}</updated>
  <author><name>ftpcrawl</name></author>
  {% for hit, files, old_path in events %}
  {% set url = origin ~ place("browse" if hit.type == "dir" else "file", hit.site, hit.raw_path) %}
  <entry>
    <title>{{ hit.name }}</title>
    <id>{{ url }}#{{ hit.news }}</id>
    <link href="{{ url }}"/>
    <updated>{{ iso_time(hit.news) }}</updated>
    <summary>{{ hit.site }}{{ hit.path }} {{ hit.size|size }}{{ " · " ~ _("updated") if hit.replaced }}
      {%- if files is not none %}{{ _("This folder was moved or renamed. Files: %(count)s", count=files|number) }}{% endif %}
      {%- if old_path %} ← {{ old_path }}{% endif %}</summary>
  </entry>
  {% endfor %}
</feed>
