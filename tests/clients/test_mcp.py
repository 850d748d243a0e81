"""The official MCP SDK, over both transports and in both eras of the protocol."""

import asyncio
import os
from pathlib import Path

import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.oauth import BearerAuth
from mcp.extensions.skills.client import SkillsClientExtension


async def use_tools(client: Client, skills: Path) -> None:
    tools = await client.list_tools()
    assert [tool.name for tool in tools.tools] == [
        "find_skill",
        "load_skill",
        "read_skill_resource",
    ]

    found = await client.call_tool("find_skill", {"request": "pytest が落ちるので原因を調べたい"})
    assert found.structured_content["skill"] == "fix-python-test"

    asset = next((skills / "release-note/assets").iterdir())
    loaded = await client.call_tool("load_skill", {"name": "release-note"})
    assert f"assets/{asset.name}" in loaded.content[0].text

    place = {"name": "release-note", "path": f"assets/{asset.name}"}
    read = await client.call_tool("read_skill_resource", place)
    assert read.content[0].text == asset.read_text()
    outside = await client.call_tool("read_skill_resource", {**place, "path": "../regex.md"})
    assert outside.is_error


async def use_extension(client: Client, skills: Path) -> None:
    extension = client.extension(SkillsClientExtension)
    listed = (await extension.list_skills()).skills
    assert {"release-note", "fix-python-test"} <= {skill.frontmatter["name"] for skill in listed}
    # The SDK checks each file against its digest, and SKILL.md against the front matter.
    for skill in listed:
        for resource in skill.resources:
            await extension.read_file(skill, resource.uri)

    one = (await extension.get_skill("skill://release-note/SKILL.md")).skill
    served = await extension.read_file(one)
    assert served.content == (skills / "release-note/SKILL.md").read_bytes()
    with pytest.raises(MCPError) as refusal:
        await extension.get_skill("skill://unknown/SKILL.md")
    assert refusal.value.code == -32602


@pytest.mark.parametrize("mode", ["legacy", "auto"])
@pytest.mark.parametrize("transport", ["stdio", "http", "http with a token"])
def test_sdk(
    transport: str,
    mode: str,
    command: list[str],
    url: str,
    guarded_url: str,
    token: str,
    skills: Path,
) -> None:
    stdio = StdioServerParameters(
        command=command[0], args=[*command[1:], "mcp"], env={**os.environ}
    )
    server, auth = {
        "stdio": (stdio, None),
        "http": (f"{url}/mcp", None),
        "http with a token": (f"{guarded_url}/mcp", BearerAuth(token)),
    }[transport]

    async def converse() -> None:
        extensions = [SkillsClientExtension()]
        async with Client(server, mode=mode, auth=auth, extensions=extensions) as client:
            assert (client.protocol_version >= "2026-07-28") == (mode == "auto")
            await use_tools(client, skills)
            await use_extension(client, skills)

    asyncio.run(converse())
