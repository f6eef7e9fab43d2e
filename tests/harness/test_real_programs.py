"""Other people's programs give the same results as on dotnet. compat_test.py has the slow ones."""

import real_programs as real
import tools


class SameAsDotnet(tools.TestInFolder):
    def assert_same(self, *arguments, status=0) -> str:
        expected, actual = (tools.run(runtime, *arguments, env=real.QUIET, timeout=600) for runtime in (tools.dotnet(), tools.CLOISTER))
        self.assertEqual(status, expected.status, expected)
        self.assertEqual(expected, actual)
        return actual.stdout


class Quick(SameAsDotnet):
    def test_powershell_script(self):
        self.assertIn("1 4 9 16 25 36\n", self.assert_same(*real.powershell(), "-File", real.SOURCES / "tour.ps1", status=3))

    def test_fsharp_script(self):
        self.assertIn("[|1; 4; 9; 16|]\n", self.assert_same(real.from_sdk("FSharp/fsi.dll"), real.SOURCES / "tour.fsx"))

    def test_one_property_moves_dotnet_run_to_cloister(self):
        home = tools.CLOISTER.parent
        self.write("Main.cs", 'System.Console.WriteLine($"{System.IO.Path.GetFileName(System.Environment.ProcessPath)} {args[0]}");')
        project = self.write("my app.csproj", f"""<Project Sdk="Microsoft.NET.Sdk">
            <PropertyGroup><OutputType>Exe</OutputType><TargetFramework>net11.0</TargetFramework><UseAppHost>false</UseAppHost><NuGetAudit>false</NuGetAudit>
            <RestoreSources>{home}/packages</RestoreSources><RestorePackagesPath>{self.folder}/packages</RestorePackagesPath></PropertyGroup>
            <ItemGroup><PackageReference Include="Cloister.Run" Version="*"/></ItemGroup></Project>""")
        for options, host in ((["--disable-build-servers"], "dotnet"), (["--no-build", "-p:UseCloister=true"], "cloister")):
            result = tools.run(tools.dotnet(), "run", "--project", project, *options, "--", "a b", env={**real.QUIET, "CLOISTER_ROOT": str(home)})
            self.assertEqual((0, f"{host} a b\n", ""), result)
