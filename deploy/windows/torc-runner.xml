<!-- A runner as a Windows service, for the WinSW wrapper. See docs/deployment.md. -->
<service>
  <id>torc-runner</id>
  <name>torc runner</name>
  <description>Runs the torc jobs that are labeled for this machine.</description>
  <executable>%BASE%\venv\Scripts\python.exe</executable>
  <arguments>-m torc run --persistent --label windows,gpu</arguments>
  <workingdirectory>%BASE%\work</workingdirectory>
  <env name="TORC_ACCESS_FILE" value="%BASE%\access.json"/>
  <env name="TORC_HOME" value="%BASE%\work\state"/>
  <env name="PATH" value="%BASE%\venv\Scripts;%PATH%"/>
  <serviceaccount>
    <domain>NT AUTHORITY</domain>
    <user>LocalService</user>
  </serviceaccount>
  <!-- The runner gets Ctrl-C first, so that it can hand its jobs back. -->
  <stopparentprocessfirst>true</stopparentprocessfirst>
  <stoptimeout>90 sec</stoptimeout>
  <onfailure action="restart" delay="10 sec"/>
  <logpath>%BASE%\work\logs</logpath>
  <log mode="roll-by-size"/>
</service>
