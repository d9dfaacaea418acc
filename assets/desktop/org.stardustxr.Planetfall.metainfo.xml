<?xml version="1.0" encoding="UTF-8"?>
<component type="desktop-application">
  <id>org.stardustxr.Planetfall</id>
  <name>Planetfall</name>
  <summary>Stand in Overte worlds</summary>
  <metadata_license>CC0-1.0</metadata_license>
  <project_license>MIT</project_license>
  <description>
    <p>Planetfall joins an Overte domain and shows it inside the Stardust XR compositor, with its models, text, light and motion.</p>
  </description>
  <launchable type="desktop-id">org.stardustxr.Planetfall.desktop</launchable>
  <provides>
    <binary>planetfall</binary>
    <mediatype>x-scheme-handler/hifi</mediatype>
  </provides>
  <content_rating type="oars-1.1"/>
</component>
