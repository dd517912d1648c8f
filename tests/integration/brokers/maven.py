"""Servers that run on Java, and whose jars Maven fetches."""

import shutil
import subprocess

from tests.integration.brokers.servers.base import CACHE, BrokerServer, apt_install

_POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>podium</groupId><artifactId>test-server</artifactId><version>1</version>
  <dependencyManagement><dependencies>{}</dependencies></dependencyManagement>
  <dependencies>{}</dependencies>
</project>
"""
_DEPENDENCY = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>{}</dependency>"
_IMPORT = "<type>pom</type><scope>import</scope>"
_QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Djava.net.preferIPv4Stack=true")


class JavaServer(BrokerServer):
    # Each is group:artifact:version. The first is the server.
    artifacts: tuple[str, ...]
    # The POMs that choose the versions of its dependencies.
    managed_by: tuple[str, ...] = ()

    @classmethod
    def jars(cls):
        return CACHE / f"{cls.name}-{cls.artifacts[0].rpartition(':')[2]}"

    @classmethod
    def is_installed(cls):
        return bool(shutil.which("java")) and cls.jars().is_dir()

    @classmethod
    def install(cls):
        if not (shutil.which("mvn") and shutil.which("java")):
            apt_install("maven", "default-jre-headless")
        project = CACHE / f"{cls.name}-project"
        project.mkdir(parents=True, exist_ok=True)
        dependencies = "".join(_DEPENDENCY.format(*each.split(":"), "") for each in cls.artifacts)
        imports = "".join(_DEPENDENCY.format(*each.split(":"), _IMPORT) for each in cls.managed_by)
        (project / "pom.xml").write_text(_POM.format(imports, dependencies))
        goal = ("dependency:copy-dependencies", "-DoutputDirectory=jars")
        subprocess.run(["mvn", "--batch-mode", "--quiet", *goal], cwd=project, check=True)
        shutil.rmtree(cls.jars(), ignore_errors=True)
        (project / "jars").rename(cls.jars())
        shutil.rmtree(project)

    def java(self, *arguments):
        return self.run("java", *_QUICK_START, "-cp", f"{self.jars()}/*", *arguments)

    def write_properties(self, name, properties):
        path = self.folder / name
        path.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        return path
