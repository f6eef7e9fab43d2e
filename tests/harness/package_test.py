"""Each way of installing gives a Cloister that works outside the checkout, for an ordinary user too. "make test-packages" runs these."""

import os
import shutil

import tools
from test_manual import build_readme_host

EXAMPLES = tools.ROOT / "examples"
AS_ORDINARY_USER = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if os.getuid() == 0 else []


def package(suffix):
    return max(tools.CLOISTER.parents[1].glob(f"packages/cloister*{suffix}"))


class Installations(tools.TestInFolder):
    def check_installation(self, prefix):
        work, home = self.folder / "work", prefix / "lib" / "cloister"
        hello = tools.build(work / "hello.dll", [EXAMPLES / "hello" / "hello.cs"])
        host = build_readme_host(work, home / "Cloister.dll")
        greeter = tools.build(work / "Greeter.dll", [EXAMPLES / "embedding" / "Greeter.cs"], "-target:library")
        flags = tools.run("pkg-config", "--cflags", "--libs", "cloister", env={"PKG_CONFIG_PATH": str(prefix / "lib" / "pkgconfig")}).stdout.split()
        tools.check("cc", "-o", work / "embedder", EXAMPLES / "embedding" / "main.c", *flags)
        tools.check("chmod", "-R", "a+rX", self.folder)
        library = self.folder / "dotnet"  # the SDK may be in this user's home
        shutil.copytree(tools.library_only_root(), library)
        command, env = prefix / "bin" / "cloister", {"DOTNET_ROOT": str(library), "CLOISTER_CACHE": "off"}
        for user in ([], AS_ORDINARY_USER):
            self.assertRegex(tools.run(*user, command, "--version").stdout, r"\d+\.\d+\.\d+")
            self.assertEqual(tools.oracle(hello), tools.run(*user, command, hello, env=env))
            self.assertEqual((0, "Hello from plugin\n", ""), tools.run(*user, command, host, work / "plugin", env=env))
            self.assertIn("Hello, C!", tools.run(*user, work / "embedder", greeter, env=env).stdout)
            self.assertIn(" top ", tools.run(*user, command, hello, env={**env, "CLOISTER_TIER": "top", "CLOISTER_TRACE": "tier"}).stderr)
        for path in ("share/man/man1/cloister.1", "share/bash-completion/completions/cloister", "share/doc/cloister/docs/usage.md"):
            self.assertTrue((prefix / path).is_file(), path)

    def test_debian_package(self):
        tools.check("dpkg-deb", "--extract", package(".deb"), self.folder / "root")
        self.assertRegex(tools.run("dpkg-deb", "--field", package(".deb"), "Depends").stdout, "libc6")
        self.check_installation(self.folder / "root" / "usr")

    def test_tarball_that_has_been_moved(self):
        (self.folder / "moved").mkdir()
        tools.check("tar", "--extract", "--strip-components=1", "--file", package(".tar.gz"), "--directory", self.folder / "moved")
        self.check_installation(self.folder / "moved")

    def test_clone(self):
        tools.check("git", "clone", "--quiet", tools.ROOT.as_uri(), self.folder / "clone")
        tools.check("make", "-C", self.folder / "clone", "install", "PREFIX=/opt/cloister", f"DESTDIR={self.folder / 'stage'}", timeout=900)
        shutil.rmtree(self.folder / "clone")
        self.check_installation(self.folder / "stage" / "opt" / "cloister")

    def test_api_package(self):
        self.write("Main.cs", 'System.Console.WriteLine(Cloister.Domains.Create("made", new()).FriendlyName);')
        project = self.write("app.csproj", f"""<Project Sdk="Microsoft.NET.Sdk">
            <PropertyGroup><OutputType>Exe</OutputType><TargetFramework>net11.0</TargetFramework><UseAppHost>false</UseAppHost><NuGetAudit>false</NuGetAudit>
            <RestoreSources>{tools.CLOISTER.parent}/packages</RestoreSources><RestorePackagesPath>{self.folder}/packages</RestorePackagesPath></PropertyGroup>
            <ItemGroup><PackageReference Include="Cloister" Version="*"/></ItemGroup></Project>""")
        tools.check(tools.dotnet(), "build", project, "-o", self.folder / "out", "--disable-build-servers")
        self.assertEqual((0, "made\n", ""), tools.cloister(self.folder / "out" / "app.dll"))
