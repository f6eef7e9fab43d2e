unit second;
{$mode objfpc}
interface
implementation
uses SysUtils;
initialization
  writeln('init second');
  if ParamStr(1) = 'second' then raise Exception.Create('boom');
finalization
  writeln('fini second');
end.
