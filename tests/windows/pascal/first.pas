unit first;
{$mode objfpc}
interface
implementation
uses SysUtils;
initialization
  writeln('init first');
  if ParamStr(1) = 'first' then raise Exception.Create('boom');
finalization
  writeln('fini first');
end.
